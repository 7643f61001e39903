"""Draw a recheck: a table of the stored rules, with the broken ones first."""

import math
from collections import Counter

from anchors_widget._utils.formatting import exact_percent, format_label, percent, plural
from anchors_widget.results.display_data import Wording
from anchors_widget.results.recheck import Recheck, RecheckVerdict, RuleCheck
from anchors_widget.view.markup import Content, Element, shorten, tag
from anchors_widget.view.parts import Tone, joined, out_of, row, symbol, table

_TONES: dict[RecheckVerdict, Tone] = {"broken": "bad", "undecided": "plain", "holds": "good"}
_HEADINGS = (
    "Verdict",
    "Precision on real rows",
    "Row",
    "Rule",
    "Precision on samples",
    "Bounds",
    "Was",
    "Threshold",
    "Note",
)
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
        table("Rules", _HEADINGS, (_row(at, check, result.wording) for at, check in ranked)),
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
    return (
        list(_TONES).index(check.verdict),
        not check.was_certified,
        check.precision.share or 0,
    )


def _row(position: int, check: RuleCheck, wording: Wording) -> Element:
    rule: Content = None
    if check.rule is not None:
        conditions = joined([wording.condition(each) for each in check.rule])
        rule = [f"IF {conditions} THEN ", tag("b", check.outcome)]
    bounds, threshold = "–", check.threshold or 0
    if check.precision.total:
        low = percent(check.lower_bound, bounds=[threshold], away_from=2).removesuffix("%")
        bounds = f"{low}–{percent(math.ceil(1000 * check.upper_bound) / 1000)}"
    real = check.real_precision
    has_moved = check.row_outcome not in (None, check.outcome)
    return row(
        tag("td.value", symbol(_TONES[check.verdict]), tag("b", check.verdict)),
        [
            tag("b", percent(real.share, bounds=[threshold])),
            " ",
            tag("span.why", f"({out_of(real)})"),
        ]
        if real.total
        else "no real row"
        if check.coverage.total
        else "–",
        shorten(format_label(position if check.label is None else check.label)),
        rule,
        percent(check.precision.share, bounds=[threshold]),
        tag("td.value", bounds),
        percent(check.stored_precision),
        exact_percent(threshold) if threshold else "–",
        (f"Its own row now gets “{check.row_outcome}”. " * has_moved + check.note).strip(),
    )
