import json
import pickle
import re

import pandas as pd
import pytest

import anchors_widget as aw
from anchors_widget.view.anchor import describe
from anchors_widget.view.types import Display
from tests.support import reviews

REAL_NAMES = re.compile(r"(?<!Monthly )debt|emp_unk")


@pytest.fixture(scope="module")
def explainer():
    return reviews.explainer(directions={"debt": (0, 5000)})


@pytest.fixture(scope="module")
def row():
    return reviews.rows().iloc[2]


def test_names_and_units_apply_in_every_display_of_every_result(explainer, row):
    anchor = explainer.explain(row)
    results = [anchor, explainer.reasons(row), explainer.counterfactuals(row)]
    results += [explainer.summarize(reviews.rows()[:5], progress=False)]
    results += [explainer.recheck(anchor, progress=False)]
    for result in results:
        stored = type(result).from_json(result.to_json())
        assert stored == result == pickle.loads(pickle.dumps(result))
        prose = stored.describe() if hasattr(stored, "describe") else ""
        text = " ".join(f"{stored} {stored!r} {prose}".split())
        assert "Monthly debt" in text
        assert not REAL_NAMES.search(text)
    view = describe(anchor, Display({"debt": (700, 800)}))
    assert view["what_if"] == "This row was changed: Monthly debt is $800 instead of $700."
    assert not REAL_NAMES.search(json.dumps(view | {"query": "", "opens": []}))


def test_rules_and_queries_keep_the_real_names(explainer, row):
    anchor = explainer.explain(row)
    plain = aw.TabularExplainer(reviews.risk, reviews.applicants()).explain(row)
    assert str(anchor.rule) == str(plain.rule)
    assert describe(anchor)["query"] == plain.rule.to_query()


def test_a_label_can_be_named_for_one_column(row):
    for names in ({("employed", "emp_unk"): "n/a"}, {"employed": {"emp_unk": "n/a"}}):
        explainer = aw.TabularExplainer(reviews.risk, reviews.applicants(), names=names)
        assert "employed is n/a" in repr(explainer.explain(row))


def test_a_widget_takes_a_label_as_it_is_shown(explainer):
    widget = aw.AnchorWidget(explainer, reviews.rows().iloc[0], threaded=False, reasons=False)
    feature = [each.name for each in widget.anchor.scene.features].index("employed")
    widget._handle({"type": "value", "feature": feature, "text": "not stated"})
    assert widget.changes == {"employed": "emp_unk"}
    widget.close()


def test_bad_names_are_refused_and_unknown_ones_pointed_out():
    data = reviews.applicants()
    with pytest.raises(ValueError, match="tell the columns apart"):
        aw.TabularExplainer(reviews.risk, data, names={"debt": "secret"})
    with pytest.raises(TypeError, match="names must be a dict"):
        aw.TabularExplainer(reviews.risk, data, names=["Debt"])
    with pytest.warns(UserWarning, match="dept") as heard:
        aw.TabularExplainer(reviews.risk, data, names={"dept": "Debt"})
    assert heard[0].filename == __file__


def test_a_reports_notes_say_what_was_found_and_nothing_of_arguments(tmp_path):
    data = reviews.applicants().reset_index().assign(twice=lambda rows: 2 * rows["debt"])
    data["price"] = [f"${each:,}" for each in data["secret"]]
    widget = aw.explore(reviews.risk, data, data.query("debt > 995").iloc[0], threshold=0.8)
    assert "groups=" in str(widget.anchor)
    assert len(widget.anchor.warnings) >= 4
    html = widget.save(tmp_path / "report.html").read_text("utf-8")
    widget.close()
    notes = re.findall(r'class="aw-note">.*?</b>([^<]*)', html)
    assert len(notes) == len(widget.anchor.warnings)
    assert any("strongly correlated" in note for note in notes)
    assert not [note for note in notes if re.search(r"\w=|lower the|use 0\.9", note)]


def test_other_columns_with_the_same_note_are_still_named():
    data = reviews.applicants().assign(**{name: [[1]] * 2000 for name in "abc"})
    anchor = aw.TabularExplainer(reviews.risk, data).explain(data.iloc[0])
    (finding,) = (each.finding for each in anchor.warnings if each.code == "column_kept_out")
    assert finding.startswith("a ")
    assert finding.endswith("b and c.")
    assert "exclude=" not in finding


def test_a_group_and_a_one_hot_set_take_their_columns_names_and_units():
    data = pd.get_dummies(reviews.applicants(), columns=["employed"])
    explainer = aw.TabularExplainer(
        lambda rows: (rows["debt"] + 400 * rows["employed_emp_unk"]) / 1500,
        data,
        groups=[["debt", "secret"], list(data.filter(like="employed"))],
        names={"debt": "Debt", "secret": "Code", "employed_emp_unk": "not stated"},
        units={"debt": "${:,.2f}"},
    )
    letter = explainer.reasons(data.query("employed_emp_unk and debt > 900").iloc[0]).describe()
    assert re.search(r"Debt and Code: \$9\d\d, 7,0", letter)
    assert "employed: not stated" in letter
