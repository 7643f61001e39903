"""Saved reports, opened from disk."""

import base64
import gzip
import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import anchors_widget as aw
from tests.support import bridge
from tests.support.models import loan_policy
from tests.support.screen import open_editor

HOSTILE = "</script></title><img src=x onerror=alert(1)><!-- $a$"


@pytest.fixture(scope="module")
def widget(loan_explainer, denied_row):
    widget = aw.AnchorWidget(loan_explainer, denied_row, precompute=False)
    yield widget
    widget.close()


@pytest.fixture(scope="module")
def report(widget, tmp_path_factory):
    return widget.save(tmp_path_factory.mktemp("report") / "report.html")


def open_report(page, path):
    page.goto(path.as_uri())
    expect(page.locator(".aw")).to_be_visible()
    return page.locator(".aw")


def unpacked(html):
    packed = re.search(r'id="aw-data">([^<]*)', html)[1]
    return html.replace(packed, gzip.decompress(base64.b64decode(packed)).decode())


def test_a_report_stands_alone_and_says_how_to_repeat_it(page, report):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    view = open_report(page, report)
    facts = ["HistGradientBoostingClassifier", "3,000 rows, 11 columns", "Sampler: perturbed"]
    for fact in [*facts, "Seed: 0", "Confidence: 95%", f"anchors_widget: {aw.__version__}"]:
        expect(view).to_contain_text(fact)
    expect(page.locator(".aw-snapshot")).to_have_count(0)
    expect(view.locator("select, input:not([type=range])")).to_have_count(0)
    expect(view.get_by_role("button", name=re.compile("Save report|Next row"))).to_have_count(0)
    assert (requests, complaints) == ([report.as_uri()], [])
    assert report.stat().st_size < 300_000


def test_the_slider_reaches_every_position_by_keys_and_mouse(page, report, widget):
    view = open_report(page, report)
    slider = view.get_by_role("slider")

    def expect_at(threshold):
        expect(slider).to_have_value(str(threshold))
        expect(view).to_contain_text(f"Required precision: {threshold:.0%}")
        for predicate in widget.explainer.explain(widget.anchor.instance, threshold=threshold).rule:
            expect(view).to_contain_text(str(predicate))

    for key, threshold in [("ArrowLeft", 0.94), ("Home", 0.5), ("ArrowUp", 0.51), ("End", 0.99)]:
        slider.press(key)
        expect_at(threshold)
    box = slider.bounding_box()
    slider.hover(position={"x": box["width"] - 8, "y": box["height"] / 2})
    page.mouse.down()
    page.mouse.move(
        box["x"] + 8 + 29 / 49 * (box["width"] - 16), box["y"] + box["height"] / 2, steps=4
    )
    page.mouse.up()
    expect_at(0.79)


def test_a_report_prints_all_its_tabs_on_one_page(page, report):
    open_report(page, report)
    pdf = page.pdf(format="A4", tagged=True)
    assert len(re.findall(rb"/Type /Page\b", pdf)) == 1
    assert pdf.count(b"/S /Table") == 4  # examples, steps, reasons and changes


def test_with_scripts_off_a_report_shows_its_snapshot(browser, report, widget):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(report.as_uri())
        expect(page.locator(".aw-snapshot")).to_contain_text(str(widget.anchor.rule))


def test_the_button_downloads_the_same_report(page, report, widget):
    view = bridge.show(page, widget)
    with page.expect_download() as download:
        view.get_by_role("button", name="Save report").click()
    assert (
        download.value.suggested_filename
        == f"anchor-row-{widget.anchor.instance.name}-denied-95.html"
    )
    assert download.value.path().read_bytes() == report.read_bytes()


def test_a_row_of_500_columns_with_long_labels_stays_small(page, tmp_path):
    rng = np.random.default_rng(0)
    columns = {f"number_{index}": rng.normal(size=300) for index in range(250)}
    for index in range(250):
        columns[f"label_{index}"] = rng.choice([rng.bytes(50).hex() for _ in range(6)], 300)
    data = pd.DataFrame(columns)
    widget = aw.explore(lambda rows: rows["number_0"] > 0, data, data.iloc[0], precompute=False)
    path = widget.save(tmp_path / "wide.html")
    widget.close()
    assert path.stat().st_size < 300_000
    view = open_report(page, path)
    open_editor(view)
    view.get_by_role("searchbox").fill("label_249")
    expect(view.locator(".aw-free")).to_contain_text("label_249")


def test_hostile_text_stays_text_in_a_report(page, loans, tmp_path):
    data = pd.DataFrame({HOSTILE: np.where(loans["has_cosigner"], HOSTILE, "no")})
    row = data[data[HOSTILE] == HOSTILE].iloc[0].rename(HOSTILE)
    widget = aw.explore(lambda rows: rows[HOSTILE], data, row, precompute=False)
    view = open_report(page, widget.save(tmp_path / "hostile.html"))
    widget.close()
    expect(view).to_contain_text(f"`{HOSTILE}` is “{HOSTILE}”")
    assert page.title() == f"Why the model says “{HOSTILE}” for row {HOSTILE}"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


@pytest.mark.parametrize("examples", [True, False])
def test_other_peoples_values_travel_only_with_examples(page, loans, tmp_path, examples):
    others = np.arange(800)
    data = loans.iloc[:800, :2].assign(
        town=[["SECRET", "secret ", "SECRET_b"][index % 3] for index in others],
        ward=pd.Categorical([f"SECRET_{index % 4}" for index in others], ordered=True),
        person=[f"SECRET_{index}" for index in others],
        balance=7_654_321.0 + others % 7,
        spelled=[f"$7,654,32{index % 10}.{index}" for index in others],
    )
    data["ward"] = data["ward"].cat.add_categories("mine")
    data.index = [f"SECRET_id{index}" for index in others]
    data.loc["me"] = pd.Series([590, 0.5, "mine", "mine", "mine", 1.0, "$1.00"], data.columns)
    data["ward"] = data["ward"].astype("category")
    widget = aw.explore(loan_policy, data, data.loc["me"], examples=examples, precompute=False)
    wire = bridge.Wire(widget)
    wire.watch()
    widget.threshold = 0.9
    for feature in range(data.shape[1]):  # a refusal must not list the data's labels either
        wire.send(type="value", feature=feature, text="no such value")
        widget.changes = {}
    widget.sampler = "observed"
    report = widget.save(tmp_path / "report.html")
    carriers = {
        "state": json.dumps(widget.get_state()),
        "messages": json.dumps(wire.drain()),
        "json": widget.anchor.to_json(),
        "report": unpacked(report.read_text("utf-8")),
        **widget._snapshot(),
    }
    widget.close()
    leaks = {name for name, text in carriers.items() if re.search("(?i)secret|7,?65[45]", text)}
    assert leaks == (set(carriers) - {"state"} if examples else set())
    expect(open_report(page, report)).to_contain_text("credit_score")
