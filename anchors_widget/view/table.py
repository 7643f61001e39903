"""A table's row on the screen: its columns, its features in the editor, and their histograms."""

import datetime as dt
from collections.abc import Collection, Hashable, Sequence
from typing import Any

from anchors_widget._utils.formatting import format_value, percent, plural, rounded
from anchors_widget._utils.values import is_missing, is_number
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import Example, Feature, ImageScene, TableScene, Wording
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import NoneOf, OneOf, Predicate, Range
from anchors_widget.view.markup import Element, shorten, tag
from anchors_widget.view.types import BoundsEditor, FeatureView, LabelChoice, LabelsEditor
from anchors_widget.view.verdict import WORDS_IN_THE_HEADLINE

_LABELS_DRAWN = 7
_COLUMNS, _FREE_COLUMNS = 14, 5
# The first screen has the most important columns that fit these limits, and at least a few.
_WORDS, _CHARACTERS, _FEWEST_COLUMNS = 64, 112, 3  # the words include those of the rule
_LONGEST_CELL, _SHORT_RULE = 24, 4  # in characters, and in conditions
_NOTICEABLE = 0.08  # the smallest change that is highlighted, as a share of a histogram's width

Row = tuple[Any, ...]


def bounds_of(predicate: Predicate | None) -> Sequence[Any]:
    """The values that a condition names. Rounding must not move another value across them."""
    if isinstance(predicate, Range):
        return predicate.low, predicate.high
    return predicate.values if isinstance(predicate, OneOf | NoneOf) else ()


class Columns:
    """The columns of the table of examples: those of the rule, then the most influential others.

    Only those in `first` show until the user asks for more examples.
    """

    def __init__(self, result: Anchor, scene: TableScene, first_rows: list[Row]) -> None:
        self._row, self._wording = scene.row, result.wording
        self._rule = {predicate.feature: predicate for predicate in result.rule}
        by_name = {feature.name: feature for feature in scene.features}
        kept = [by_name[name] for name in self._rule]
        free = [feature for feature in scene.features if feature.name not in self._rule]
        free = free[: max(_COLUMNS - len(kept), _FREE_COLUMNS)]
        self._shown, self._total = [*kept, *free], len(scene.features)
        rows = [scene.row, *(e.input for e in (*scene.perturbed.flips, *scene.perturbed.holds))]
        self._values = {f.name: [_value_in(f, row) for row in rows] for f in self._shown}
        self._texts: dict[tuple[Hashable, int], str] = {}
        # The headings repeat the conditions only if the rule is short.
        phrases = {name: _phrase(each, self._wording) for name, each in self._rule.items()}
        longest = max(map(len, phrases.values()), default=0)
        self._phrases = phrases if len(kept) <= _SHORT_RULE and longest <= _LONGEST_CELL else {}
        # Show a column in which the nearest flip differs, even before a long rule's last ones.
        nearest = [each.input for each in scene.perturbed.flips[:1]]
        telling = [f for f in free for row in nearest if self._is_far(f, row)][:1]
        by_importance = [*kept[:3], *telling, *kept[3:], *(f for f in free if f not in telling)]
        self.first = self._fitting(by_importance, [scene.row, *first_rows])

    def _fitting(self, features: list[Feature], rows: list[Row]) -> set[Hashable]:
        conditions = map(self._wording.condition, self._rule.values())
        in_rule = sum(len(each.split()) + 1 for each in conditions)
        words, characters, names = min(in_rule, WORDS_IN_THE_HEADLINE), 0, set[Hashable]()
        for feature in features:
            texts = [self._wording.name(feature.name), self._phrases.get(feature.name, "")]
            texts += [self._text(feature, row) for row in rows]
            words += len(" ".join(texts).split())
            characters += min(max(map(len, texts)), _LONGEST_CELL) + 3
            if len(names) >= _FEWEST_COLUMNS and (words > _WORDS or characters > _CHARACTERS):
                break
            names.add(feature.name)
        return names

    def _is_far(self, feature: Feature, row: Row) -> bool:
        """Whether an example's value is far enough from the row's own to be worth pointing out."""
        own, other = _value_in(feature, self._row), _value_in(feature, row)
        ends = feature.distribution.ends if feature.distribution else ()
        if ends and all(is_number(each) and not is_missing(each) for each in (own, other, *ends)):
            return abs(float(own) - float(other)) > _NOTICEABLE * (float(ends[1]) - float(ends[0]))
        return format_value(own) != format_value(other)

    def _text(self, feature: Feature, row: Row) -> str:
        if (key := (feature.name, id(row))) not in self._texts:
            bounds, among = bounds_of(self._rule.get(feature.name)), self._values[feature.name]
            value = rounded(_value_in(feature, row), bounds=bounds, among=among)
            self._texts[key] = shorten(self._wording.cell(feature.name, value))
        return self._texts[key]

    def _cell(self, name: str, feature: Feature, *content: Element | str, **more: Any) -> Element:
        when = None if feature.name in self.first else "examples"
        return tag(name, content, when=when, **more)

    def distinct_first(self, examples: Sequence[Example[Row]]) -> list[Example[Row]]:
        """Move back the examples that, in the first columns, repeat the row or another example."""
        shown = [feature for feature in self._shown if feature.name in self.first]
        looks = [[self._text(f, each.input) for f in shown] for each in examples]
        own = [self._text(feature, self._row) for feature in shown]
        order = sorted(range(len(looks)), key=lambda at: looks[at] in [own, *looks[:at]])
        return [examples[at] for at in order]

    def headings(self) -> list[Element]:
        def heading(feature: Feature) -> Element:
            name, phrase = self._wording.name(feature.name), self._phrases.get(feature.name, "")
            parts = (name, " ", tag("b.bound", phrase)) if phrase else (name,)
            style = "in-rule" if feature.name in self._rule else ""
            return self._cell(f"th.{style}", feature, *parts, scope="col")

        def others(shown: Collection[Any], **state: str) -> list[Element]:
            count = self._total - len(shown)
            return [tag("th.quiet", f"+{plural(count, 'column')}", **state)] * bool(count)

        rest = *others(self.first, unless="examples"), *others(self._shown, when="examples")
        return [*map(heading, self._shown), *rest]

    def own(self, changed: Collection[Hashable]) -> list[Element]:
        """The cells of the explained row, with those that the rule names highlighted."""
        styles = dict.fromkeys(self._rule, "in-rule") | dict.fromkeys(changed, "changed")
        return [self._value(each, self._row, styles.get(each.name, "")) for each in self._shown]

    def cells(self, row: Row, is_tinted: bool) -> list[Element]:
        """The cells of an example. If it `is_tinted`, a few outside the rule may stand out."""
        free = [feature for feature in self._shown if feature.name not in self._rule]
        far = [feature.name for feature in free if is_tinted and self._is_far(feature, row)]
        tinted = far if 2 * len(far) <= len(free) + 1 else []
        return [self._value(f, row, "changed" * (f.name in tinted)) for f in self._shown]

    def _value(self, feature: Feature, row: Row, style: str) -> Element:
        text = self._text(feature, row)
        short = shorten(text, _LONGEST_CELL)
        content = tag("i", short) if is_missing(_value_in(feature, row)) else short
        title = None if short == text else text
        return self._cell(f"td.value.{style}", feature, content, title=title)


def _value_in(feature: Feature, row: Row) -> Any:
    """A feature's value in a row. For a one-hot set, the label of the column that is set."""
    if not feature.dummy_labels:
        return row[feature.positions[0]]
    pairs = zip(feature.dummy_labels, feature.positions, strict=True)
    return next((label for label, position in pairs if row[position]), None)


def _phrase(predicate: Predicate, wording: Wording) -> str:
    return wording.phrase(predicate).removeprefix("is ")


def feature_views(result: Anchor, with_editors: bool) -> list[FeatureView]:
    """Describe the rule's features for the editor, and then a table's other features."""
    scene, wording = result.scene, result.wording
    ids = {feature.name: index for index, feature in enumerate(scene.features)}
    rule = {ids[predicate.feature]: predicate for predicate in result.rule}
    others = [index for index in ids.values() if index not in rule]
    views = []
    for index in [*rule, *others] if isinstance(scene, TableScene) else rule:
        feature, predicate = scene.features[index], rule.get(index)
        name = "patch " * isinstance(scene, ImageScene) + wording.name(feature.name)
        value = wording.cell(feature.name, rounded(feature.value, bounds=bounds_of(predicate)))
        view = FeatureView(id=index, name=name, value=shorten(value), offered=feature.offered)
        if with_editors and feature.kind != "other":
            view["entry"] = _typed(feature, feature.value, wording)
            labels = feature.distribution.labels if feature.distribution else ()
            view["options"] = [_typed(feature, label, wording) for label in labels]
        if predicate:
            view["condition"] = _phrase(predicate, wording)
            if with_editors and (editor := _editor(feature, predicate, wording)):
                view["editor"] = editor
        views.append(view)
    return views


def as_typed(value: Any) -> str:
    """Write a value as a person would type it, so that parsing it gives the same value."""
    if is_missing(value):
        return ""
    if isinstance(value, dt.datetime | dt.timedelta):
        return str(value).removesuffix(" 00:00:00")
    return format_value(value).replace(",", "") if is_number(value) else str(value)


def _typed(feature: Feature, value: Any, wording: Wording) -> str:
    return wording.label(feature.name, value) or as_typed(value)


def label_choices(feature: Feature, predicate: Predicate) -> list[Any]:
    """The labels that the editor of a condition offers."""
    shown = feature.distribution.labels if feature.distribution else ()
    listed = predicate.values if isinstance(predicate, OneOf | NoneOf) else ()
    own = () if is_missing(feature.value) else (feature.value,)
    return list(dict.fromkeys([*shown, *own, *listed]))


def _editor(
    feature: Feature, predicate: Predicate, wording: Wording
) -> BoundsEditor | LabelsEditor | None:
    if isinstance(predicate, Range):
        return BoundsEditor(
            kind="bounds",
            low=as_typed(predicate.low),
            high=as_typed(predicate.high),
            signs=("≥" if predicate.low_closed else ">", "≤" if predicate.high_closed else "<"),
        )
    if not isinstance(predicate, OneOf | NoneOf):
        return None
    choices = [
        LabelChoice(
            label=shorten(wording.cell(feature.name, label)),
            chosen=(label in predicate.values) == isinstance(predicate, OneOf),
            locked=not is_missing(feature.value) and bool(label == feature.value),
        )
        for label in label_choices(feature, predicate)
    ]
    bars = feature.distribution
    has_others = not bars or len(bars.counts) > len(bars.labels)
    return LabelsEditor(kind="labels", choices=choices, has_others=has_others)


def histogram(feature: Feature, predicate: Predicate, wording: Wording) -> Element | None:
    """The feature's distribution, with the part that meets the condition in colour."""
    if not (distribution := feature.distribution):
        return None
    counts, missing, position = distribution.counts, distribution.missing, distribution.position
    inside = distribution.inside or [0] * len(counts)
    parts = [Count(*pair) for pair in zip(inside, counts, strict=True)]
    absent = Count(missing * getattr(predicate, "or_missing", False), missing)
    if not (total := sum(counts) + missing):
        return None
    caption = f"{percent((sum(inside) + absent.hits) / total, 0)} of the data meets this condition"
    if distribution.ends:
        # Square roots, so that one dominant value does not flatten all the other bars.
        bars = [_bar(part, f"height:{(part.total / max(*counts, 1)) ** 0.5:.0%}") for part in parts]
        marker = None if position is None else position / len(counts)
        beside = [*distribution.ends, feature.value]
        ends = [wording.cell(feature.name, rounded(end, among=beside)) for end in beside[:2]]
        caption += f", and {percent(missing / total, 0)} is missing" * bool(missing)
    else:
        labels = [shorten(wording.cell(feature.name, label)) for label in distribution.labels]
        own, ends = None if position is None else int(position), []
        if feature.kind == "category":
            parts, labels, own = _commonest(parts, labels, own)
        labels += ["others"] * (len(parts) - len(labels)) + ["missing"] * bool(missing)
        parts += [absent] * bool(missing)
        # A rare label still gets a sliver that can be seen and pointed at.
        widths = [max(part.total / total, 0.025) for part in parts]
        widths = [width / sum(widths) for width in widths]
        bars = list(map(_bar, parts, (f"width:{width:.1%}" for width in widths), labels))
        marker = None if own is None else sum(widths[:own]) + widths[own] / 2
    pointer = None if marker is None else tag("i.marker", style=f"left:{marker:.1%}")
    under = tag("div.under", (tag("span", end) for end in ends), pointer)
    name = "div.histogram" if ends else "div.labels"
    return tag(name, tag("div.bars", bars), under, role="img", aria_label=caption, title=caption)


def _commonest(
    parts: list[Count], labels: list[str], own: int | None
) -> tuple[list[Count], list[str], int | None]:
    """Keep the most common labels and the row's own, and pool the rest into one last part.

    Returns the counts, the labels, and the new position of the row's own label.
    """
    drawn = list(range(min(len(labels), _LABELS_DRAWN)))
    if own is not None and own not in drawn:
        drawn[-1], own = own, len(drawn) - 1
    rest = [part for place, part in enumerate(parts) if place not in drawn]
    pooled = [Count(sum(part.hits for part in rest), sum(part.total for part in rest))]
    return [parts[at] for at in drawn] + pooled * bool(rest), [labels[at] for at in drawn], own


def _bar(meeting: Count, size: str, label: str | None = None) -> Element:
    share = meeting.share or 0
    style = f"{size};--aw-inside:{share:.0%}"
    return tag(f"span.{'inside' * (share > 0.5)}", label, title=label, style=style)
