"""Files of release 0.2.0 keep their real rows, and nothing that is made from them shows those."""

import pickle
import re

import pytest

import anchors_widget as aw
from tests.results.saved_results import SAVED
from tests.support.leaks import page_text, widget_text

FOLDER = SAVED / "release-0.2.0"
KINDS = {"counterfactuals": aw.Counterfactuals, "review": aw.Review, "summary": aw.Summary}
NAMES = ("anchor", "observed", "text", *KINDS)
EXPLAINED = {"person000", "person001"}
BORROWED = "48,976.91"  # another row's salary, in a counterfactual


def opened(name):
    return KINDS.get(name, aw.Anchor).from_json((FOLDER / f"{name}.json").read_text("utf-8"))


def others(text):
    return set(re.findall(rf"person\d+|director\d+|{BORROWED}", text)) - EXPLAINED


@pytest.mark.parametrize("name", NAMES)
def test_they_open_whole_and_are_written_back_as_they_were(name):
    restored = pickle.loads((FOLDER / "all.pickle").read_bytes())[name]
    assert opened(name).to_json() == restored.to_json() == (FOLDER / f"{name}.json").read_text()
    assert pickle.loads(pickle.dumps(restored)) == opened(name)


def test_their_real_rows_are_still_there():
    assert others(opened("anchor").holds.to_csv())
    assert others(opened("observed").holds.to_csv())
    assert others(" ".join(opened("text").holds))
    assert opened("counterfactuals")[0].changes["salary"] == 48_976.91
    assert others(opened("summary").anchors[0].instance["email"])


@pytest.mark.parametrize("name", NAMES)
def test_their_outputs_leave_those_rows_out(name):
    result = opened(name)
    forms = [repr(result), str(result)]
    for method in ("_repr_html_", "_repr_mimebundle_", "describe"):
        forms += [str(getattr(result, method)())] if hasattr(result, method) else []
    assert not others("\n".join(forms))


def test_their_pages_leave_those_rows_out(tmp_path):
    review, widget = opened("review"), aw.SummaryWidget(opened("summary"))
    widget.selected = 0
    page = page_text(review.save(tmp_path / "review.html"))
    assert "person001" in page
    assert not others(page + review.save_table(tmp_path / "review.csv").read_text("utf-8"))
    assert not others(page_text(widget.save(tmp_path / "summary.html")) + widget_text(widget))
    assert widget.summary == opened("summary")
