"""How often the model is right under a rule, which readers take precision for."""

from anchors_widget._utils.formatting import percent
from anchors_widget.records.evidence import Accuracy
from anchors_widget.view.description import Verdict
from anchors_widget.view.numbers import out_of


def accuracy_view(
    accuracy: Accuracy, outcome: str, rows: str = "real rows", are_picked: bool = False
) -> Verdict:
    covered, overall, alike = accuracy.covered, accuracy.overall, accuracy.alike
    title = f"The model is right for {percent(covered.share, 0)} of the {rows} under this rule"
    title = (
        f"{title} ({out_of(covered)}),"
        if covered.total
        else f"None of the {rows} under this rule has a known outcome."
    )
    text = "against" if covered.total else "The model is right for"
    text += f" {percent(overall.share, 0)} "
    text += f"of all {overall.total:,} {rows}" if are_picked else "overall"
    if alike.total:
        text += f" and {percent(alike.share, 0)} where it says “{outcome}”"
    text += "."
    if are_picked:
        text += " They may not be typical of the model."
    elif overall.total < accuracy.n_rows:
        text += f" Counted on {overall.total:,} of {accuracy.n_rows:,} rows."
    if accuracy.is_training_data:
        text += (
            f" It was fitted on {accuracy.n_rows:,} rows, so most likely on these: expect it to be "
            "right less often on new ones."
        )
    return Verdict(tone="narrow" if accuracy.is_clearly_worse else "plain", title=title, text=text)


def accuracy_in_brief(accuracy: Accuracy) -> str:
    covered, overall = percent(accuracy.covered.share, 0), percent(accuracy.overall.share, 0)
    against = "clearly under" if accuracy.is_clearly_worse else "against"
    rows = "training rows" if accuracy.is_training_data else "rows"
    return f"the model is right for {covered} of its {rows}, {against} {overall} overall"
