"""A recheck as a table, with the broken rules first."""

import math
from collections import Counter
from collections.abc import Iterator

from anchors_widget._utils.formatting import exact_percent, format_label, percent, plural
from anchors_widget.records.recheck_record import RecheckRecord, RecheckVerdict, RuleCheck
from anchors_widget.records.wording import Wording
from anchors_widget.view.blocks import Block, Content, Grid, GridRow, Paragraph, Span, Tone
from anchors_widget.view.features import shorten
from anchors_widget.view.numbers import bound_text, out_of, share_text

_TONES: dict[RecheckVerdict, Tone] = {"broken": "bad", "undecided": "plain", "holds": "good"}
_METHOD = (
    "Each rule keeps its stored THEN, threshold and sampler. The bounds are exact, and each holds "
    "at the rule's own confidence, for that rule alone."
)


def tally(result: RecheckRecord) -> str:
    counts = Counter(check.verdict for check in result.checks)
    never = sum(each.verdict == "broken" and not each.was_certified for each in result.checks)
    broken = f"{counts['broken']:,} broken" + f" ({never:,} never certified)" * bool(never)
    stopped = ", interrupted before the rest" * result.interrupted
    return f"{broken}, {counts['undecided']:,} undecided, {counts['holds']:,} holding{stopped}"


def recheck_outline(result: RecheckRecord) -> Iterator[Block]:
    yield Paragraph(f"{plural(len(result.checks), 'stored anchor')}:", f"{tally(result)}.")
    ranked = sorted(
        enumerate(result.checks),
        key=lambda pair: _urgency(pair[1]),
    )
    header = [
        "Verdict",
        "Row",
        "Rule",
        "Precision",
        "Bounds",
        "Was",
        "Threshold",
        "Real rows",
        "Note",
    ]
    yield Grid(header, [_row(position, check, result.wording) for position, check in ranked])
    before = "; ".join(dict.fromkeys(filter(None, (each.stored_model for each in result.checks))))
    now = f"Now: {result.model}, on {plural(result.data_rows, 'row')}."
    yield Paragraph("", f"{_METHOD} {now}" + f" Before: {before}." * bool(before), "quiet")


def _urgency(check: RuleCheck) -> tuple[int, bool, float]:
    return list(_TONES).index(check.verdict), not check.was_certified, check.precision.share or 0


def _row(position: int, check: RuleCheck, wording: Wording) -> GridRow:
    rule: Content = ""
    if check.rule is not None:
        conditions = " AND ".join(map(wording.condition, check.rule)) or "(no condition)"
        rule = [f"IF {conditions} THEN ", Span(check.outcome)]
    bounds, threshold = "–", check.threshold or 0
    if check.precision.total:
        low = bound_text(check.lower_bound, threshold).removesuffix("%")
        high = percent(math.ceil(1000 * check.upper_bound) / 1000)
        bounds = f"{low}–{high}"
    has_moved = check.row_outcome not in (None, check.outcome)
    return GridRow(
        [
            Span(check.verdict, _TONES[check.verdict]),
            shorten(format_label(position if check.label is None else check.label)),
            rule,
            share_text(check.precision.share, threshold),
            bounds,
            percent(check.stored_precision),
            exact_percent(threshold) if threshold else "–",
            out_of(check.real_precision) if check.coverage.total else "–",
            (f"Its own row now gets “{check.row_outcome}”. " * has_moved + check.note).strip(),
        ]
    )
