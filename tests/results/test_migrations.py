import pickle

import pytest

import anchors_widget as aw
from anchors_widget.results import serialize
from tests.results.saved_results import SAVED, unpickled

FORMS = {
    "json": (lambda result: result.to_json(), lambda cls, text: cls.from_json(text)),
    "lines": (aw.Anchors.to_jsonl, lambda cls, text: cls.from_jsonl(text)),
    "pickle": (pickle.dumps, lambda cls, data: pickle.loads(data)),
}


@pytest.fixture
def add_step(monkeypatch):
    """Call to make a later release, whose step appends `mark` to some texts."""

    def add(mark):
        def step(kind, document):
            key = {"anchor": "outcome", "summary": "importance_source", "failure": "error"}
            if name := (key | {"notice": "code"}).get(kind):
                document[name] += mark

        monkeypatch.setattr(serialize, "MIGRATIONS", [*serialize.MIGRATIONS, step])
        monkeypatch.setattr(serialize, "FORMAT_VERSION", serialize.FORMAT_VERSION + 1)

    return add


def outcomes(result):
    anchors = [result] if isinstance(result, aw.Anchor) else getattr(result, "anchors", result)
    return [anchor.outcome for anchor in anchors if anchor]


@pytest.mark.parametrize(
    ("name", "form"),
    [
        *[(name, form) for name in ("perturbed", "summary") for form in ("json", "pickle")],
        *[("anchors", "lines"), ("anchors", "pickle"), ("stability", "pickle")],
    ],
)
def test_each_anchor_takes_the_steps_after_its_version_in_order(add_step, name, form):
    result, (write, read) = unpickled(name), FORMS[form]
    stored = {"ab": write(result)}
    add_step("a")
    stored["b"] = write(result)
    add_step("b")
    stored[""] = write(result)
    for marks, data in stored.items():
        assert outcomes(read(type(result), data)) == [each + marks for each in outcomes(result)]


@pytest.mark.parametrize("form", ["json", "pickle"])
def test_the_anchors_in_a_review_take_the_steps(add_step, form):
    review, (write, read) = aw.Review.from_json((SAVED / "review-v1.json").read_text()), FORMS[form]
    data = write(review)
    add_step("a")
    assert outcomes(read(aw.Review, data)) == [each + "a" for each in outcomes(review)]


def test_summaries_failures_and_lone_records_take_the_steps_too(add_step):
    summary, notice = unpickled("summary"), unpickled("observed").warnings[0]
    text, lines, data = summary.to_json(), aw.Anchors(["Error"]).to_jsonl(), pickle.dumps(notice)
    add_step("!")
    assert aw.Summary.from_json(text).importance_source == f"{summary.importance_source}!"
    assert aw.Anchors.from_jsonl(lines).failures == {0: "Error!"}
    assert pickle.loads(data).code == f"{notice.code}!"


def test_a_document_that_a_step_cannot_change_is_damaged(add_step):
    text = unpickled("text").to_json().replace('"outcome"', '"other"')
    add_step("a")
    with pytest.raises(ValueError, match="saved anchor is damaged: 'outcome'"):
        aw.Anchor.from_json(text)


@pytest.mark.parametrize("form", ["lines", "pickle"])
def test_what_a_later_release_wrote_asks_for_an_upgrade(add_step, monkeypatch, form):
    write, read = FORMS[form]
    add_step("a")
    data = write(aw.Anchors(["Error"]))
    monkeypatch.undo()
    with pytest.raises(ValueError, match=r"newer .* Upgrade anchors_widget"):
        read(aw.Anchors, data)
