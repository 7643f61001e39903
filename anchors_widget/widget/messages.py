"""A widget's state, as its views are told it. js/src/state/model.ts has the same shapes."""

from collections.abc import Callable
from typing import Any, NamedTuple

from anchors_widget._utils.formatting import exact_percent, join_words
from anchors_widget._utils.privacy import without_private_message
from anchors_widget.results.anchor import Anchor
from anchors_widget.view.describe import describe, describe_real
from anchors_widget.widget.findings import Findings
from anchors_widget.widget.questions import Answers, Question
from anchors_widget.widget.state import State

_LONGEST_MESSAGE = 600


def inputs_of(question: Question, shown: Anchor) -> dict[str, Any]:
    rule, features = question.rule, enumerate(shown.scene.features)
    return {
        "index": question.index,
        "sampler": question.sampler,
        "threshold": question.threshold,
        "context": question.context,
        "is_recut": question.cutoffs is not None,
        "is_refilled": question.fill is not None,
        "edited": None if rule is None else [i for i, f in features if f.name in rule.features],
    }


class Result(NamedTuple):
    """One result, for each of the places that it goes to."""

    live: dict[str, Any]  # sent to live views alone, so it may have real rows and a model's message
    saved: dict[str, Any]  # for snapshots and reports
    state: dict[str, Any]  # for the widget's trait, with no examples


def result_of(state: State, answers: Answers, findings: Findings, shows_real: bool) -> Result:
    question, anchor, setback = state.shown.question, state.anchor, state.setback

    def problems(shorten: Callable[[str], str]) -> dict[str, Any]:
        problem = setback and {
            "text": shorten(answers.words_for(setback.problem)),
            "failed": isinstance(setback.problem, Exception),
        }
        view = findings.view and {**findings.view, "problem": shorten(findings.problem)}
        return {"problem": problem, "findings": view}

    saved = {
        "number": state.number,
        "inputs": inputs_of(question, anchor),
        "context": state.shown.context,
        "position": question.index if len(answers.inputs) > 1 else None,
        "view": describe(anchor, question.replaced),
        **problems(without_private_message),
        "attempted": setback
        and {
            "text": _what_differs(setback.question, question, anchor),
            "index": setback.question.index,
            "is_held": state.is_stalled,
        },
        "dropped_rule": state.dropped is not None,
    }
    live, bare = (
        saved | problems(lambda text: text[:_LONGEST_MESSAGE]),
        saved | problems(lambda text: text.partition(":")[0]),
    )
    if not anchor.scene.withheld:
        bare["view"] = describe(anchor.without_examples(), question.replaced)
        if shows_real and anchor.settings.data_rows:
            live["real"] = describe_real(anchor, answers.real_examples(state.shown))
    return Result(live, saved, bare)


def _what_differs(asked: Question, shown: Question, anchor: Anchor) -> str:
    noun, wording = anchor.scene.noun, anchor.wording
    values = ", ".join(
        f"{wording.name(name)} = {wording.cell(name, new)}" for name, new in asked.changes.items()
    )
    words = {
        "threshold": f"a threshold of {exact_percent(asked.threshold)}",
        "index": f"{noun} {asked.index}",
        "sampler": f"the {asked.sampler} sampler",
        "rule": "the rule found" if asked.rule is None else "the edited rule",
        "changes": values or f"the {noun}'s own values",
    }
    names = shown.differences(vars(asked))
    if asked.case[:2] != shown.case[:2]:  # these merely follow from another row
        names = [name for name in names if name != "rule" or asked.rule is not None]
        names = [name for name in names if name != "changes" or values or "index" not in names]
    return join_words([words.get(name, f"the new {name}") for name in names], "and")
