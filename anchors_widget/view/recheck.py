"""Draw a recheck: a table of the stored rules, with the broken ones first."""

from collections import Counter

from anchors_widget._utils.formatting import exact_percent, format_label, percent, plural
from anchors_widget.results.display_data import Wording
from anchors_widget.results.recheck import Recheck, RecheckVerdict, RuleCheck
from anchors_widget.rules.rule import Rule
from anchors_widget.view.details import range_text
from anchors_widget.view.markup import Content, shorten, tag
from anchors_widget.view.parts import (
    Line,
    Tone,
    clauses,
    keyword,
    marked_conditions,
    out_of,
    symbol,
    table_of,
)

_TONES: dict[RecheckVerdict, Tone] = {"broken": "bad", "undecided": "plain", "holds": "good"}
_METHOD = (
    "Each rule keeps its stored THEN, threshold and sampler. The bounds are exact, and each holds "
    "at the rule's own confidence, for that rule alone."
)


def recheck_table(result: Recheck) -> Content:
    ranked = sorted(enumerate(result.checks), key=lambda pair: _urgency(pair[1]))
    before = "; ".join(dict.fromkeys(filter(None, (each.stored_model for each in result.checks))))
    now = f"Now: {result.model}, on {plural(result.data_rows, 'row')}."
    return [
        tag("p", tag("b", f"{plural(len(result.checks), 'stored anchor')}:"), f" {tally(result)}."),
        _still_precise(result),
        table_of("Rules", (_line(at, check, result.wording) for at, check in ranked)),
        tag("p.quiet", f"{_METHOD} {now}" + f" Before: {before}." * bool(before)),
    ]


def _still_precise(result: Recheck) -> Content:
    """Point out the broken rules that fail only on the samples."""
    broken = [each for each in result.checks if each.verdict == "broken"]
    count = sum((each.real_precision.share or 0) >= (each.threshold or 1) for each in broken)
    text = (
        f"On the real rows, {count:,} of the broken rules still reach{'es' * (count == 1)} the "
        "threshold. Such a rule fails on synthetic samples, which also try unusual mixes of values."
    )
    return tag("p", text) if count else None


def tally(result: Recheck) -> str:
    """Count the rules that are broken, undecided and holding."""
    counts = Counter(check.verdict for check in result.checks)
    never = sum(each.verdict == "broken" and not each.was_certified for each in result.checks)
    broken = f"{counts['broken']:,} broken" + f" ({never:,} never certified)" * bool(never)
    stopped = ", interrupted before the rest" * result.interrupted
    return f"{broken}, {counts['undecided']:,} undecided, {counts['holds']:,} holding{stopped}"


def _urgency(check: RuleCheck) -> tuple[int, bool, float]:
    return list(_TONES).index(check.verdict), not check.was_certified, check.precision.share or 0


def _line(position: int, check: RuleCheck, wording: Wording) -> Line:
    conditions = clauses(marked_conditions(check.rule or Rule(), wording))
    rule = conditions, keyword("THEN"), " ", tag("b", check.outcome)
    has_moved = check.row_outcome not in (None, check.outcome)
    yield "Verdict", tag("td.value", symbol(_TONES[check.verdict]), tag("b", check.verdict))
    yield "Precision on real rows", _real_precision(check)
    yield "Row", shorten(format_label(position if check.label is None else check.label))
    yield "Rule", None if check.rule is None else tag("td.group", rule)
    yield "Precision on samples", percent(check.precision.share, bounds=[check.threshold or 0])
    yield "Bounds", tag("td.value", _bounds(check) if check.precision.total else "–")
    yield "Was", percent(check.stored_precision)
    yield "Threshold", exact_percent(check.threshold) if check.threshold else "–"
    yield "Note", (f"Its own row now gets “{check.row_outcome}”. " * has_moved + check.note).strip()


def _real_precision(check: RuleCheck) -> Content:
    if not (real := check.real_precision).total:
        return "no real row" if check.coverage.total else "–"
    figure = tag("b", percent(real.share, bounds=[check.threshold or 0]))
    return figure, " ", tag("span.why", f"({out_of(real)})")


def _bounds(check: RuleCheck) -> str:
    return range_text(check.lower_bound, check.upper_bound, check.threshold or 0)
