"""A row's reasons: the waterfall from a typical row to this one."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit

from anchors_widget._utils.formatting import format_number, percent, plural, rounded
from anchors_widget._utils.types import Floats
from anchors_widget.results.display_data import Wording
from anchors_widget.results.reasons import Reason, Reasons
from anchors_widget.view.markup import Content, Element, shorten, tag
from anchors_widget.view.parts import protected_mark, row, stretch, table
from anchors_widget.view.score import Scale

Members: TypeAlias = Mapping[Hashable, Sequence[Hashable]]  # the features of each feature group

_BARS, _MOST_BARS = 6, 30  # at first, and when the user asks for more


def reason_in_words(reason: Reason, wording: Wording) -> str:
    return f"{wording.name(reason.feature)} = {value_in_words(reason, wording)}"


def value_in_words(reason: Reason, wording: Wording) -> str:
    return wording.value(reason.feature, rounded(reason.value))


def compared_with(reasons: Reasons, noun: str) -> str:
    return f"{noun}s" + ("" if reasons.compared_with_all else " that got another prediction")


def _start(reasons: Reasons) -> str:
    return "a typical row" + ("" if reasons.compared_with_all else " with another prediction")


def why_no_reason(reasons: Reasons) -> str:
    is_usual = sum(each.effect for each in reasons.features) <= 0
    usual = f" On average, {compared_with(reasons, 'case')} lean at least as far that way."
    return f"No single value clearly counts for that result.{usual * is_usual}"


class _Axis(NamedTuple):
    """The quantity that a waterfall adds up."""

    name: str
    start: float
    end: float
    text: Callable[[float], str]
    unit: str = ""
    cutoffs: Sequence[float] = ()

    @property
    def is_share(self) -> bool:
        return self.unit == "percentage points"


def _axis_of(reasons: Reasons) -> _Axis:
    """Show the effects on the header's scale, where they can be converted to it."""
    score, start = reasons.model_score, reasons.baseline or 0
    end = start + sum(reasons.effects.values())
    if score is None:
        name = f"chance of “{shorten(reasons.outcome)}”"
        return _Axis(name, start, 1, partial(percent, decimals=0), "percentage points")
    scale, cuts = Scale(score, reasons.outcome, reasons.wording), score.cutoffs
    is_in_middle = bool(cuts) and cuts[0] < score.value <= cuts[-1]
    if is_in_middle or reasons.baseline is None or not (cuts or score.is_probability):
        name = "distance inside this band" if is_in_middle else "score for this prediction"
        unit = "log odds" * (reasons.unit == "log odds")
        return _Axis(name, start, end, partial(format_number, digits=3), unit)
    if not score.is_probability:
        own = score.value if math.isfinite(score.value) else reasons.direction * end
        return _Axis(scale.name, reasons.direction * start, own, scale.text, "", cuts)
    typical, own = scale.shown(float(expit(reasons.direction * start))), scale.shown(score.value)
    text = partial(percent, decimals=0 if abs(own - typical) >= 0.1 else 1, bounds=cuts)
    return _Axis(scale.name, typical, own, text, "percentage points", cuts)


def waterfall(reasons: Reasons, members: Members | None = None) -> Element:
    """Draw each value's contribution as one step from a typical row to this one."""
    axis, wording = _axis_of(reasons), reasons.wording
    ranked = sorted((r for r in reasons.features if r.is_clear), key=lambda r: -abs(r.effect))
    few = [each for at, each in enumerate(ranked) if at < _BARS or each in reasons.strongest]
    lead = why_no_reason(reasons)
    if reasons.strongest:
        path = f" from {axis.text(axis.start)} for {_start(reasons)} to {axis.text(axis.end)}"
        lead = f"The value of {shorten(wording.name(reasons[0].feature))} did most to move the "
        lead += f"{axis.name}{path * (reasons.baseline is not None)}."
    draw = partial(_steps, reasons, axis, members or {})
    tables: Content = draw(few)
    if len(ranked) > len(few):
        fold = tag("Fold", part="reasons", more="More features", less="Fewer features")
        tables = draw(few, unless="reasons"), draw(ranked[:_MOST_BARS], when="reasons"), fold
    note = (
        f"Blue steps count for “{shorten(reasons.outcome)}”, and orange ones against it. They are "
        f"Shapley values, which compare this row with real {compared_with(reasons, 'row')}."
    )
    return tag("div", tag("p", lead), tables, tag("p.quiet", note))


def _steps(
    reasons: Reasons, axis: _Axis, members: Members, listed: list[Reason], **state: str
) -> Element:
    effects = [each.effect for each in listed]
    names: list[Content] = [_name(each, reasons.wording, members) for each in listed]
    if others := len(reasons.features) - len(listed):
        effects.append(sum(reasons.effects.values()) - sum(effects))
        names.append(plural(others, "other feature"))
    # One factor scales every effect, so that they keep their order on any scale.
    sizes = np.multiply(effects, (axis.end - axis.start) / (sum(effects) or math.inf))
    levels = axis.start + np.cumsum([0, *sizes])
    ends = [min(*levels, *axis.cutoffs), max(*levels, *axis.cutoffs)]

    def place(level: float) -> float:
        return float(np.interp(level, ends, [0.01, 0.99]))

    cuts = [tag("div.cut-line", style=f"width:{place(cut):.1%}") for cut in axis.cutoffs]

    def end_row(name: str, level: float) -> Element:
        dot = tag("div.end", tag("div.dot"), style=f"margin-left:{place(level):.1%}")
        figure = tag("td.number", tag("b", axis.text(level)))
        return row(tag("b", name), tag("td.plot", cuts, dot), figure)

    rows = []
    steps = zip(names, effects, pairwise(levels), _rounded_steps(sizes, axis), strict=True)
    for name, effect, pair, text in steps:
        left, right = sorted(map(place, pair))
        step = tag(f"div.step.{'against' * (effect < 0)}", style=stretch(left, right - left))
        rows.append(row(name, tag("td.plot", cuts, step), tag("td.number", text)))
    if reasons.baseline is not None:
        rows = [
            end_row(_start(reasons).capitalize(), axis.start),
            *rows,
            end_row("This row", axis.end),
        ]
    cut_at = "Dashed: the cut-off" * bool(cuts)
    heading = tag("th.number", f"Effect, in {axis.unit}" if axis.unit else "Effect", scope="col")
    return table("Reasons", ["Value", cut_at, heading], rows, **state)


def _name(reason: Reason, wording: Wording, members: Members) -> Iterator[Content]:
    yield shorten(reason_in_words(reason, wording)), protected_mark(reason.feature, wording)
    for feature in members.get(reason.feature, [reason.feature]):
        which = "" if feature == reason.feature else f"{wording.name(feature)} is "
        mark = tag("span.tag", f"{which}in the rule", words=f"({which}in the rule)")
        yield tag("span", " ", mark, when=f"rule: {feature}")


def _rounded_steps(sizes: Floats, axis: _Axis) -> list[str]:
    """Round by largest remainder, so that the steps still add up from the start to the end."""
    exponent = math.floor(math.log10(max(map(abs, sizes)) or 1))
    unit = 10.0 ** (max(min(exponent - 1, -2), -6) if axis.is_share else exponent - 2)
    counts, remainders = np.divmod(np.divide(sizes, unit), 1)
    lacking = round(axis.end / unit) - round(axis.start / unit) - int(counts.sum())
    counts[[at for at in np.argsort(-remainders)[: max(lacking, 0)] if remainders[at]]] += 1

    def text(count: float, size: float) -> str:
        shown = float(f"{max(abs(count), 1) * unit * (100 if axis.is_share else 1):.6g}")
        number = format_number(shown) if axis.unit else axis.text(shown)
        if not count:
            return f"under {number}" if size else "0"
        return f"+{number}" if count > 0 else f"-{number}"

    return list(map(text, counts, sizes))
