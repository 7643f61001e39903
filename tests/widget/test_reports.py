"""A report is of what is on display, and says what that is."""

import re

import pytest

import anchors_widget as aw
from anchors_widget.view.anchor import describe
from anchors_widget.view.report import anchor_file_name, file_name
from tests.support.fickle import BAD_ROW, ROWS, TABLE, fickle_model, refitted_model, sound_model
from tests.support.models import has_red_square, not_bad, red_square_image


def saved(widget, folder):
    return widget.save(folder / "report.html").read_text("utf-8")


def test_a_result_cut_short_by_time_is_saved_with_no_new_search(tmp_path, monkeypatch):
    widget = aw.explore(sound_model, TABLE, ROWS, max_seconds=1e-9)
    shown = widget.anchor
    monkeypatch.delattr("anchors_widget.explain.session.Session.explain")
    assert describe(shown)["verdict"]["title"] in saved(widget, tmp_path)
    assert (widget.anchor is shown, shown.stop_reason) == (True, "max_seconds")


def test_after_a_failure_the_result_on_display_is_saved(tmp_path):
    widget = aw.explore(sound_model, TABLE, ROWS)
    widget.index = BAD_ROW
    assert "for row a</title>" in saved(widget, tmp_path)


def test_after_a_refit_the_display_and_the_report_change_together(tmp_path):
    widget = aw.explore(model := fickle_model(), TABLE, ROWS)
    model.function = refitted_model
    assert "says “near”" in saved(widget, tmp_path)
    assert widget.anchor.prediction == "near"


@pytest.mark.parametrize(
    ("make", "subject"),
    [
        (lambda: aw.explore(sound_model, TABLE, ROWS, index=2), "row c"),
        (
            lambda: aw.explore(sound_model, TABLE, ROWS.to_numpy(), index=2),
            "the row at position 2",
        ),
        (
            lambda: aw.AnchorWidget(aw.TextExplainer(not_bad), ["fine", "not bad"], index=1),
            "text 1, “not bad”",
        ),
        (
            lambda: aw.AnchorWidget(
                aw.ImageExplainer(has_red_square), [red_square_image()] * 2, index=1
            ),
            "image 1",
        ),
    ],
)
def test_snapshots_and_reports_say_which_input_they_explain(make, subject, tmp_path):
    widget = make()
    for form in widget._snapshot().values():
        assert f"This explains {subject}." in re.sub(r"\s+", " ", form).replace("\\", "")
    widget.close()
    assert f"for {subject}</h1>" in saved(widget, tmp_path)


def test_downloads_of_different_results_have_different_names():
    explainer = aw.TabularExplainer(sound_model, TABLE)
    row, anchor = ROWS.loc["a"], explainer.explain(ROWS.loc["a"])
    views = [
        describe(anchor),
        describe(anchor, {"z": (1, 5)}),
        describe(explainer.explain(row, threshold=0.8)),
        describe(explainer.evaluate(row, "x > 60")),
        describe(explainer.explain(ROWS.loc["c"])),
    ]
    assert [anchor_file_name(view).removesuffix(".html") for view in views] == [
        "anchor-row-a-high-95",
        "anchor-row-a-altered-high-95",
        "anchor-row-a-high-80",
        "anchor-row-a-high-edited",
        "anchor-row-c-low-95",
    ]
    unlabelled = [describe(explainer.explain(each)) for each in ([70, 80, 5], [70, 80, 6])]
    assert len(set(map(anchor_file_name, unlabelled))) == 2
    assert file_name("a", "../b:\n<c>", "é" * 500, "95%").startswith("a-b-c-éé")
    assert len(file_name("é" * 500, "95%").encode()) < 255


def test_each_listed_rule_opens_as_itself_until_the_model_is_refitted(tmp_path):
    model = fickle_model()
    widget = aw.SummaryWidget(aw.TabularExplainer(model, TABLE), TABLE[:12], progress=False)
    for position, listed in enumerate(widget.summary.anchors):
        widget.selected = position
        assert widget.detail.anchor.rule == listed.rule
        assert widget.detail.anchor.evidence == listed.evidence
    model.function = refitted_model
    widget.detail.threshold = 0.9
    assert "The model has changed since the summary" in saved(widget, tmp_path)
    widget.selected = 0
    assert widget.detail is None
    report = saved(widget, tmp_path)
    assert "no longer gives this rule" in report
    assert ">near<" not in report
