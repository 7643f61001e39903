"""A report is of what is on display, and says what that is."""

import re

import pytest
from scipy.special import expit
from sklearn.datasets import load_sample_image

import anchors_widget as aw
from anchors_widget.view.report import OnDisplay, anchor_report, file_name
from anchors_widget.view.types import Display
from tests.support.fickle import BAD_ROW, ROWS, TABLE, fickle_model, refitted_model, sound_model
from tests.support.models import has_red_square, not_bad, red_square_image


def saved(widget, folder):
    return widget.save(folder / "report.html").read_text("utf-8")


def test_a_result_cut_short_by_time_is_saved_with_no_new_search(tmp_path, monkeypatch):
    widget = aw.explore(sound_model, TABLE, ROWS, max_seconds=1e-9)
    shown = widget.anchor
    monkeypatch.delattr("anchors_widget.explain.session.Session.explain")
    assert "The search ran out of time." in saved(widget, tmp_path)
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
            "row at position 2",
        ),
        (
            lambda: aw.AnchorWidget(aw.TextExplainer(not_bad), ["fine", "not bad"], index=1),
            "text at position 1",
        ),
        (
            lambda: aw.AnchorWidget(
                aw.ImageExplainer(has_red_square), [red_square_image()] * 2, index=1
            ),
            "image at position 1",
        ),
    ],
)
def test_snapshots_and_reports_say_which_input_they_explain(make, subject, tmp_path):
    widget = make()
    for form in widget._snapshot().values():
        assert subject.capitalize() in re.sub(r"\s+", " ", form).replace("\\", "")
    widget.close()
    assert f"for {subject}" in saved(widget, tmp_path)


def test_downloads_of_different_results_have_different_names():
    explainer = aw.TabularExplainer(sound_model, TABLE)
    row, anchor = ROWS.loc["a"], explainer.explain(ROWS.loc["a"])

    def name_of(result, **display):
        return anchor_report(OnDisplay(result, [], Display(**display), {})).name

    names = [
        name_of(anchor),
        name_of(anchor, changed={"z": (1, 5)}),
        name_of(explainer.explain(row, threshold=0.8)),
        name_of(explainer.evaluate(row, "x > 60")),
        name_of(explainer.explain(ROWS.loc["c"])),
    ]
    assert [name.removesuffix(".html") for name in names] == [
        "anchor-row-a-high-95",
        "anchor-row-a-altered-high-95",
        "anchor-row-a-high-80",
        "anchor-row-a-high-edited",
        "anchor-row-c-low-95",
    ]
    unlabelled = [explainer.explain(each) for each in ([70, 80, 5], [70, 80, 6])]
    assert len(set(map(name_of, unlabelled))) == 2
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


def test_a_summarys_snapshot_has_its_open_rule():
    widget = aw.SummaryWidget(aw.TabularExplainer(sound_model, TABLE), TABLE[:12], progress=False)
    assert "Rule 2" not in widget._snapshot()["text/plain"]
    widget.selected = 1
    opened = widget._snapshot()["text/plain"].partition("Rule 2, on a made-up row")[2]
    assert f"IF {widget.summary.anchors[1].rule} THEN" in opened
    widget.close()


@pytest.mark.slow
def test_a_photographs_report_keeps_three_examples_of_each_kind_and_stays_small(tmp_path):
    photo = load_sample_image("china.jpg")

    def model(images):
        kept = (images[:, ::16, ::16] == photo[::16, ::16]).all(axis=-1)
        return expit(12 * (kept[:, 5:22, 5:30].mean(axis=(1, 2)) - 0.62))

    widget = aw.AnchorWidget(aw.ImageExplainer(model, fill="blur"), photo, threshold=0.85)
    report = saved(widget, tmp_path)
    assert len({each.rule for each in widget.tradeoff.values()}) >= 3
    assert (report.count("Still “1”"), report.count("Flips to “0”")) == (3, 3)
    assert len(report.encode()) < 300_000
