import dataclasses
from pathlib import Path

import pytest

import anchors_widget as aw
from anchors_widget._utils.types import OptionalKey
from anchors_widget.results.pickles import KINDS
from anchors_widget.results.serialize import from_document, stored_form, stored_keys, to_document


def classes_in(annotation):
    """Every dataclass that a value of this annotation can hold, at any depth."""
    form, detail = stored_form(annotation)
    if form == "object":
        return {detail}.union(*(classes_in(key.annotation) for key in stored_keys(detail)))
    if form in ("variant", "fixed-length list"):
        return set().union(*map(classes_in, detail))
    return classes_in(detail) if form in ("nullable", "list") else set()


def test_the_stored_keys_are_those_that_were_released():
    """Renaming or reordering a field would change the format. An optional key ends in "?"."""
    classes = set().union(*(classes_in(cls) for cls in KINDS.values() if cls is not aw.Anchors))
    lines = [
        " ".join([f"{cls.__name__}:", *(k.name + "?" * k.is_optional for k in stored_keys(cls))])
        for cls in sorted(classes, key=lambda cls: cls.__name__)
    ]
    assert lines == Path(__file__).with_name("stored_keys.txt").read_text("utf-8").splitlines()


@dataclasses.dataclass
class Later:
    renamed: int = dataclasses.field(metadata={"key": "first"})
    added: OptionalKey[tuple[str, ...]] = dataclasses.field(default_factory=tuple)


@pytest.mark.parametrize("as_json", [True, False])
@pytest.mark.parametrize(
    ("record", "document"),
    [(Later(1), {"first": 1}), (Later(1, ("a",)), {"first": 1, "added": ["a"]})],
)
def test_a_record_changes_and_older_documents_stay_valid(record, document, as_json):
    assert to_document(record, Later, as_json) == document
    assert from_document(document, Later, as_json, "later") == record


def test_an_optional_key_is_checked_when_it_is_there():
    with pytest.raises(ValueError, match=r"later\.added must be of type str"):
        from_document({"first": 1, "added": [2]}, Later, True, "later")


def test_a_default_does_not_make_a_key_optional():
    with pytest.raises(ValueError, match=r"count\.total must be present"):
        from_document({"hits": 0}, KINDS["count"], True, "count")


@pytest.mark.parametrize(
    ("data", "complaint"), [([1.0], "of length 2"), ([1.0, "2"], "of type float"), (1, "a list")]
)
def test_a_pair_is_checked(data, complaint):
    with pytest.raises(ValueError, match=f"pair must be {complaint}"):
        from_document(data, tuple[float, float], True, "pair")
