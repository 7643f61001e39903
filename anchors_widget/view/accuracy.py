"""How often the model is right under a rule, which readers take precision for."""

from anchors_widget._utils.formatting import percent, plural
from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.records.evidence import Accuracy
from anchors_widget.view.description import Verdict
from anchors_widget.view.numbers import out_of


def accuracy_of(result: AnchorRecord, noun: str) -> Verdict | None:
    if (accuracy := result.evidence.accuracy) is None:
        return None
    return accuracy_view(accuracy, result.outcome, noun, counts_only_itself(result))


def counts_only_itself(result: AnchorRecord) -> bool:
    """Whether the one row of the data that meets the rule is the explained row."""
    has_no_other = any(each.code == "no_real_support" for each in result.warnings)
    return has_no_other and result.evidence.coverage.hits == 1


def accuracy_view(
    accuracy: Accuracy, outcome: str, noun: str, counts_itself: bool, are_picked: bool = False
) -> Verdict:
    """`counts_itself` says that the explained row is one of those counted under its rule."""
    covered, alike, overall = _shares(accuracy)
    is_partial = accuracy.overall.total < accuracy.n_rows
    if accuracy.covered.total > counts_itself:
        title = f"The model is right for {covered} of the {noun}s under this rule"
        title, text = f"{title} ({out_of(accuracy.covered)}),", "against "
    else:
        title = f"No other {noun}{' that was counted' * is_partial} meets this rule."
        text = "The model is right for "
    text += f"{alike} where it says “{outcome}” and " * bool(accuracy.alike.total)
    whole = f"of all {plural(accuracy.overall.total, noun)}" if are_picked else "overall"
    text += f"{overall} {whole}."
    if are_picked:
        text += " They may not be typical of the model."
    elif is_partial:
        text += f" Counted on {accuracy.overall.total:,} of {accuracy.n_rows:,} rows."
    if accuracy.is_training_data:
        text += (
            f" It was fitted on {accuracy.n_rows:,} rows, so most likely on these: expect it to be "
            "right less often on new ones."
        )
    return Verdict(tone="narrow" if accuracy.is_clearly_worse else "plain", title=title, text=text)


def accuracy_in_brief(accuracy: Accuracy) -> str:
    if not accuracy.covered.total:
        return "none of its rows has a known outcome"
    covered, alike, _ = _shares(accuracy)
    against = "clearly under" if accuracy.is_clearly_worse else "against"
    rows = "training rows" if accuracy.is_training_data else "rows"
    return f"the model is right for {covered} of its {rows}, {against} {alike} for this prediction"


def _shares(accuracy: Accuracy) -> list[str]:
    shares = [each.share for each in (accuracy.covered, accuracy.alike, accuracy.overall)]
    return [percent(share, 0, among=shares) for share in shares]
