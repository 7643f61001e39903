"""When the realistic sampler's rule is worth offering in place of the one on display."""

from anchors_widget._utils.formatting import plural
from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.records.scene import TableScene
from anchors_widget.view.verdict import is_broad

_LONG = 5  # conditions
_FEWER, _BROADER = 2, 1.5


def may_improve(shown: AnchorRecord) -> bool:
    if shown.settings.sampler == "realistic" or not isinstance(shown.scene, TableScene):
        return False
    return shown.status == "not_reached" or len(shown.rule) > _LONG or not is_broad(shown)


def offer_text(shown: AnchorRecord, realistic: AnchorRecord) -> str:
    """Empty unless the realistic rule is clearly better."""
    if realistic.status != "found":
        return ""
    ours, theirs = (each.evidence.coverage.hits for each in (shown, realistic))
    saved = len(shown.rule) - len(realistic.rule)
    is_shorter = saved >= _FEWER and theirs >= ours
    is_broader = saved >= 0 and theirs > _BROADER * (ours + 1)
    is_readable = shown.status == "not_reached" and len(realistic.rule) <= _LONG + _FEWER
    if not (is_shorter or is_broader or is_readable):
        return ""
    return (
        f"On realistic rows, a rule of {plural(len(realistic.rule), 'condition')} is certified, "
        f"and is true of {plural(theirs, 'row')}."
    )
