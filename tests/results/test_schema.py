import dataclasses

import pytest

from anchors_widget.results import schema
from anchors_widget.results.codecs import Key, ListOf, Record
from anchors_widget.results.pickles import KINDS

RECORDS = {record.cls: record for codec in KINDS.values() for record in codec.records()}


@pytest.mark.parametrize("cls", list(filter(dataclasses.is_dataclass, RECORDS)))
def test_every_field_is_stored(cls):
    stored = {key.field for key in RECORDS[cls].keys.values()}
    assert stored == {
        field.name
        for field in dataclasses.fields(cls)
        if field.init and field.metadata.get("is_stored", True)
    }


@dataclasses.dataclass
class Later:
    renamed: int
    added: tuple = dataclasses.field(default_factory=tuple)


LATER = Record(
    Later, first=Key(schema.INT, field="renamed"), added=Key(ListOf(schema.STR), optional=True)
)


@pytest.mark.parametrize("as_json", [True, False])
@pytest.mark.parametrize(
    ("record", "document"),
    [(Later(1), {"first": 1}), (Later(1, ("a",)), {"first": 1, "added": ["a"]})],
)
def test_a_record_changes_and_older_documents_stay_valid(record, document, as_json):
    assert LATER.write(record, as_json) == document
    assert LATER.read(document, as_json, "later") == record


def test_an_optional_key_is_checked_when_it_is_there():
    with pytest.raises(ValueError, match=r"later\.added must be of type str"):
        LATER.read({"first": 1, "added": [2]}, True, "later")
