"""Set our figures for texts or images beside alibi's."""

from collections.abc import Sequence
from statistics import median

from benchmarks import figures
from benchmarks.figures import mean
from benchmarks.parts.trial import Outcome
from benchmarks.report import Column, Record, Report, Table

_COLUMNS = [
    figures.CONTENDER,
    Column("explained", "Inputs"),
    Column("samples", "Samples", ",.0f"),
    figures.CALLS,
    Column("seconds", "Seconds", ".3f"),
    Column("median_seconds", "Median", ".3f"),
    Column("model_seconds", "In the model", ".3f"),
    figures.CERTIFIED,
    figures.BROKEN,
    Column("precision", "Referee's precision", ".3f"),
    Column("length", "Length, claimed", ".2f"),
    Column("length_all", "Every rule", ".2f"),
    Column("length_sound", "Unbroken", ".2f"),
]
_RATIO_COLUMNS = [
    Column("figure", "Figure"),
    Column("ratio", "Ours over alibi's", ".2f"),
]
_RATIO_NOTE = (
    "Ratios of means. The dearer a model's samples, the nearer the ratio of times comes to that "
    "of samples. A broken rule is often short because it lacks a part, so the last line compares "
    "only the inputs on which both rules are claimed and unbroken."
)


def compare(title: str, note: str, peer: Sequence[Outcome], ours: Sequence[Outcome]) -> Report:
    """Tabulate both contenders, and their ratios."""
    theirs, mine = _summarize(peer), _summarize(ours)
    pairs = [(a, b) for a, b in zip(ours, peer, strict=True) if _is_sound(a) and _is_sound(b)]
    paired = [sum(len(pair[side].claim.rule) for pair in pairs) for side in (0, 1)]
    lines = [
        ("Seconds", mine["seconds"], theirs["seconds"]),
        ("Samples", mine["samples"], theirs["samples"]),
        ("Calls", mine["calls"], theirs["calls"]),
        ("Certified length, over all its rules", mine["length"], theirs["length_all"]),
        ("The same, over its unbroken rules", mine["length"], theirs["length_sound"]),
        (f"Length where both hold ({len(pairs)} inputs)", *paired),
    ]
    ratios = [
        {"figure": name, "ratio": a / b if a is not None and b else None} for name, a, b in lines
    ]
    note += f" An input has {mean(o.parts for o in ours):.1f} parts on average. Costs are means."
    tables = [
        Table(title, _COLUMNS, [theirs, mine], note),
        Table(f"{title}: ratios", _RATIO_COLUMNS, ratios, _RATIO_NOTE),
    ]
    return Report(tables, [*peer, *ours])


def _is_sound(outcome: Outcome) -> bool:
    return outcome.claim.certified and not outcome.broken


def _summarize(every: Sequence[Outcome]) -> Record:
    claimed = [outcome for outcome in every if outcome.claim.certified]
    return {
        "contender": every[0].contender,
        "explained": len(every),
        "samples": mean(o.usage.rows for o in every),
        "calls": mean(o.usage.calls for o in every),
        "seconds": mean(o.usage.seconds for o in every),
        "median_seconds": median(o.usage.seconds for o in every),
        "model_seconds": mean(o.usage.model_seconds for o in every),
        "certified": len(claimed) / len(every),
        "broken": mean(o.broken for o in claimed),
        "precision": mean(o.precision for o in claimed),
        "length": mean(len(o.claim.rule) for o in claimed),
        "length_all": mean(len(o.claim.rule) for o in every),
        "length_sound": mean(len(o.claim.rule) for o in every if _is_sound(o)),
    }
