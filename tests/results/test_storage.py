import copy
import json
import pickle

import pytest

import anchors_widget as aw
from anchors_widget.results import serialize
from anchors_widget.results.serialize import FORMAT_VERSION
from tests.results.saved_results import SAVED


@pytest.fixture(scope="module")
def anchor(loan_explainer, denied_row):
    return loan_explainer.explain(denied_row)


@pytest.fixture
def document(anchor):
    return json.loads(anchor.to_json())


def read(document):
    return aw.Anchor.from_json(json.dumps(document))


def test_json_is_strict_and_whole(anchor):
    text = anchor.to_json()
    document = json.loads(text, parse_constant=pytest.fail)
    assert (document["format"], document["format_version"]) == (
        "anchors_widget.anchor",
        FORMAT_VERSION,
    )
    assert text.isascii()
    for form in (text, text.encode(), text.encode("utf-8-sig")):
        assert aw.Anchor.from_json(form).to_json() == text


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_saved_file_of_each_version_still_reads(version, loans):
    anchor = aw.Anchor.from_json((SAVED / f"anchor-v{version}.json").read_bytes())
    assert anchor.prediction == "denied"
    assert anchor.rule.matches(anchor.instance).all()
    assert anchor.rule.matches(anchor.holds).all()
    assert anchor.rule.matches(loans).sum() == anchor.evidence.coverage.hits
    assert "credit_score" in anchor._repr_html_()


def test_the_records_have_not_changed_without_a_new_version():
    text = (SAVED / f"anchor-v{FORMAT_VERSION}.json").read_text()
    assert json.loads(aw.Anchor.from_json(text).to_json()) == json.loads(text)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "is not JSON"),
        ('{"format": "anchors_wid', "is not JSON"),
        (b"\xff\xfe\xfd", "is not JSON"),
        ("[NaN]", "NaN must be a finite number"),
        ("[1e999]", "must be a finite number"),
        pytest.param("[" * 100_000, "is not JSON", id="deep"),
        ("[]", "not a saved anchor"),
        ('{"format": "anchors_widget.summary"}', "not a saved anchor"),
    ],
)
def test_other_text_is_refused(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        aw.Anchor.from_json(text)


def test_a_path_is_not_taken_for_text():
    with pytest.raises(TypeError, match="read_text"):
        aw.Anchor.from_json(SAVED)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format_version": FORMAT_VERSION + 1}, "newer .* Upgrade anchors_widget"),
        ({"format_version": True}, "damaged: its format_version"),
        ({"status": "proved"}, "anchor.status must be one of"),
        ({"threshold": "0.9"}, "anchor.threshold must be of type float"),
        ({"threshold": 7}, "out of range"),
        ({"evidence": {}}, "anchor.evidence.precision must be present"),
        ({"steps": {}}, "anchor.steps must be a list"),
        ({"rule": []}, "steps are not those of its rule"),
        ({"rule": [{"type": "table"}]}, "must be a known type"),
        ({"prediction": {"array": ["u1", [10**6, 10**6], ""]}}, "arrays are too large"),
    ],
)
def test_damage_is_named(document, change, complaint):
    with pytest.raises(ValueError, match=complaint):
        read(document | change)


def places(data, path=()):
    """The path to each value, taking only the first and last items of a list."""
    keys = []
    if isinstance(data, dict | list) and data:
        keys = data if isinstance(data, dict) else {0, len(data) - 1}
    for key in keys:
        yield (*path, key)
        yield from places(data[key], (*path, key))


def test_damage_anywhere_is_refused_at_once_or_does_no_harm(document):
    refusals = []
    for index, (*parents, key) in enumerate(places(document)):
        damaged = holder = copy.deepcopy(document)
        for parent in parents:
            holder = holder[parent]
        holder[key] = [None, "x", -1, [], {"list": []}][index % 5]
        try:
            anchor = read(damaged)
        except ValueError as error:
            refusals.append(str(error))
        else:
            assert all([str(anchor), repr(anchor), anchor._repr_html_(), anchor.to_json()])
    assert len(refusals) > 100
    assert all("saved anchor" in refusal for refusal in refusals)


def test_what_is_too_large_is_neither_read_nor_written(anchor, monkeypatch):
    text = anchor.to_json()
    monkeypatch.setattr(serialize, "MOST_CHARACTERS", len(text) - 1)
    with pytest.raises(ValueError, match="too large: it may have"):
        aw.Anchor.from_json(text)
    with pytest.raises(ValueError, match="try examples=False"):
        anchor.to_json()


def test_a_byte_order_mark_and_sorted_keys_are_read(anchor):
    def rewritten(text):
        lines = (json.dumps(json.loads(line), sort_keys=True) for line in text.splitlines())
        return "\ufeff" + "\r\n".join(lines)

    many = aw.Anchors([anchor, "ValueError: " + "long " * 20])
    assert aw.Anchor.from_json(rewritten(anchor.to_json())) == anchor
    restored = aw.Anchors.from_jsonl(rewritten(many.to_jsonl()))
    assert (restored, restored.failures) == (many, many.failures)


@pytest.mark.parametrize("interrupted", [True, False])
@pytest.mark.parametrize("count", range(3))
def test_json_lines_keep_an_interruption(anchor, count, interrupted):
    many = aw.Anchors([anchor, "Interrupted"][:count], interrupted)
    restored = aw.Anchors.from_jsonl(many.to_jsonl())
    assert (restored, restored.interrupted) == (many, interrupted)


def test_a_failed_row_keeps_its_label(anchor):
    labels = [anchor.instance.name, "lost"]
    many = aw.Anchors([anchor, "Error"], labels=labels)
    for each in (many, aw.Anchors.from_jsonl(many.to_jsonl()), pickle.loads(pickle.dumps(many))):
        assert each.to_frame().index.tolist() == labels
        assert each[1:].to_frame().index.tolist() == ["lost"]


@pytest.mark.parametrize(
    ("change", "in_evidence"),
    [
        *(({}, {"lower_bound": bound}) for bound in (7.0, 0.1, None)),
        ({}, {"certification": None}),
        ({}, {"certification": {"hits": 0, "total": 0}}),
        ({}, {"certification": {"hits": 1, "total": 2}}),
        ({}, {"precision": {"hits": 1, "total": 2}}),
        ({"threshold": 0.99999}, {}),
        *(({"status": status}, {}) for status in ("unconditional", "not_reached", "evaluated")),
    ],
)
def test_a_certificate_that_does_not_fit_is_damage(document, change, in_evidence):
    with pytest.raises(ValueError, match="damaged: its"):
        read(document | change | {"evidence": document["evidence"] | in_evidence})


@pytest.mark.parametrize("depth", [101, 600, 100_000])
def test_a_deep_line_is_refused_with_the_limit(depth):
    with pytest.raises(ValueError, match=r"Line 1 .* more than 100 levels"):
        aw.Anchors.from_jsonl('{"a":' * depth + "1" + "}" * depth)


def test_examples_must_be_a_flag(anchor):
    summary = aw.Summary.from_json((SAVED / "summary-v1.json").read_bytes())
    for write in (anchor.to_json, summary.to_json, aw.Anchors(["Error"]).to_jsonl):
        with pytest.raises(TypeError, match="examples must be True or False"):
            write(examples="False")


@pytest.mark.parametrize(
    ("write", "read"),
    [(aw.Anchors.to_jsonl, aw.Anchors.from_jsonl), (pickle.dumps, pickle.loads)],
)
def test_what_a_later_release_wrote_asks_for_an_upgrade(monkeypatch, write, read):
    with monkeypatch.context() as later:
        later.setattr(serialize, "FORMAT_VERSION", FORMAT_VERSION + 1)
        data = write(aw.Anchors(["Error"]))
    with pytest.raises(ValueError, match=r"newer .* Upgrade anchors_widget"):
        read(data)
