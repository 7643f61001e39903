import copy
import copyreg
import dataclasses
import enum
import io
import pickle

import pandas as pd
import pytest

import anchors_widget as aw
from anchors_widget.results import serialize
from anchors_widget.results.anchor import ModelOutcome
from anchors_widget.results.json_values import same
from anchors_widget.results.pickles import KINDS
from anchors_widget.results.serialize import FORMAT_VERSION
from tests.results.saved_results import SAVED, added_in_version_1, every_kind, unpickled

EVERY_KIND = [*every_kind(), ModelOutcome("score", None, ((">", 0.5),), "price", 1)]
each_kind = pytest.mark.parametrize("result", EVERY_KIND, ids=lambda each: type(each).__name__)


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Tag:
    def __init__(self, number):
        self.number = number


@dataclasses.dataclass(frozen=True)
class NotedRange(aw.Range):
    note: str = ""


def assert_whole(restored, result):
    assert type(restored) is type(result)
    assert restored == result
    assert same(sorted(vars(restored).items()), sorted(vars(result).items()))
    assert getattr(restored, "cost", None) == getattr(result, "cost", None)


@each_kind
def test_a_pickle_names_one_function_of_the_package(result):
    named = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    assert_whole(Spy(io.BytesIO(pickle.dumps(result))).load(), result)
    ours = {(module, name) for module, name in named if module.startswith("anchors_widget")}
    assert ours == {("anchors_widget", "_unpickle")}


@each_kind
def test_it_can_be_copied(result):
    assert_whole(copy.copy(result), result)
    assert_whole(copy.deepcopy(result), result)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_saved_pickle_of_each_version_still_opens(version):
    saved = pickle.loads((SAVED / f"every-kind-v{version}.pickle").read_bytes())
    saved += added_in_version_1() if version == 1 else []
    for restored, result in zip(saved, every_kind(), strict=True):
        assert_whole(restored, result)


def test_no_kind_goes_untested():
    reducers = copyreg.dispatch_table
    assert {reducers[type(each)](each)[1][0] for each in EVERY_KIND} == set(KINDS)


def test_a_users_objects_stay_what_they_are():
    data = pd.DataFrame({"colour": list(Colour) * 100, "tag": [Tag(n) for n in range(200)]})
    anchor = aw.TabularExplainer(lambda rows: rows["colour"] == Colour.RED, data).explain(
        data.iloc[0]
    )
    anchor = dataclasses.replace(anchor, prediction=Colour.BLUE)
    restored = pickle.loads(pickle.dumps(anchor))
    assert restored.prediction is Colour.BLUE
    assert restored.instance["colour"] is Colour.RED
    assert restored.instance["tag"].number == 0
    assert restored.rule.matches(data).tolist() == [True, False] * 100
    assert len({anchor, restored}) == 1
    assert copy.copy(anchor).instance["tag"] is anchor.instance["tag"]
    assert copy.deepcopy(anchor).instance["tag"] is not anchor.instance["tag"]


def test_a_users_own_predicate_stays_what_it_is():
    rule = aw.Rule(NotedRange("age", 30, note="adults"))
    assert pickle.loads(pickle.dumps(rule))[0].note == "adults"


def test_a_pickle_has_no_size_limit_and_no_display_check(monkeypatch):
    monkeypatch.setattr(serialize, "MOST_CHARACTERS", 0)
    monkeypatch.setattr(serialize, "MOST_ARRAY_BYTES", 0)
    anchor = dataclasses.replace(unpickled("image"), steps=())
    assert pickle.loads(pickle.dumps(anchor)) == anchor
