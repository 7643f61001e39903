"""A saved review, opened from disk."""

import re
import warnings

import pytest
from playwright.sync_api import expect

import anchors_widget as aw
from tests.support import reviews
from tests.support.screen import open_tab


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    with warnings.catch_warnings(action="ignore"):
        review = reviews.explainer().review(reviews.rows(), y=reviews.TRUTH, progress=False)
    return review.save(tmp_path_factory.mktemp("review") / "review.html")


def listed(page):
    return page.locator("#aw-index tbody th:visible")


def test_the_index_sorts_and_searches_and_opens_each_case(page, saved):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.goto(saved.as_uri())
    expect(page.locator("dl")).to_contain_text("Checksum")
    expect(page.locator(".aw-summary")).to_contain_text("Monthly debt")
    page.get_by_role("button", name="Probability of declined").click()
    by_score = ["id-3", "=cmd()", reviews.HOSTILE, "id-4", "007", "id-5"]
    expect(listed(page)).to_have_text(by_score)
    page.get_by_role("button", name="Probability of declined").click()
    expect(listed(page)).to_have_text([*by_score[-2::-1], "id-5"])
    page.get_by_role("searchbox").fill("DECLINED $9")
    expect(listed(page)).to_have_text(["id-4", reviews.HOSTILE])

    page.get_by_role("link", name="id-4").click()
    case = page.locator("#aw-case")
    expect(case.locator("h1")).to_contain_text("true outcome: declined, so the model is right")
    expect(open_tab(case, "Reasons")).to_contain_text("Monthly debt = $990")
    expect(open_tab(case, "Details")).to_contain_text("reviewed cases")
    expect(page.locator("#aw-index")).to_be_hidden()
    page.get_by_role("link", name="Next").click()
    expect(case.locator("h1")).to_contain_text(reviews.HOSTILE)
    expect(case.locator(".aw-card")).to_have_count(1)
    page.get_by_role("link", name="All cases").click()
    expect(listed(page)).to_have_text(["id-4", reviews.HOSTILE])
    expect(case.locator(".aw-card")).to_have_count(0)
    assert (requests, complaints) == ([saved.as_uri()], [])


def test_a_case_is_found_by_its_prediction_number_id_flag_or_value(page, tmp_path):
    data = reviews.applicants().reset_index().assign(debt=lambda rows: rows["debt"] + 200)
    rows = data[3:7].assign(debt=[1100, 300, 990, 250], employed="emp_long")
    explainer = aw.TabularExplainer(
        reviews.risk,
        data,
        class_names=["Approved", "Declined"],
        cutoffs=0.5,
        protected=["employed"],
        directions={"debt": (0, 5000)},
    )
    truth = ["Declined", "Declined", "Declined", "Approved"]
    page.goto(explainer.review(rows, y=truth, n_rules=0).save(tmp_path / "review.html").as_uri())
    expect(page.locator("#aw-front > p").first).to_have_text("The model is wrong in 1 case: 4.")
    expect(page.locator("#aw-front")).not_to_contain_text(re.compile(r"[{}]|is right for"))
    found = {
        "Declined": "35",
        "#1": "3",
        "case 6": "6",
        "ID-5": "5",
        "wrong": "4",
        "1100": "3",
        "1,100": "3",
        "": "3456",
    }
    for query, labels in found.items():
        page.get_by_role("searchbox").fill(query)
        expect(listed(page)).to_have_text(list(labels))
    expect(page.get_by_role("columnheader", name="applicant")).to_be_visible()


def test_a_link_opens_its_case_and_a_failed_one_says_why(page, saved):
    page.goto(f"{saved.as_uri()}#case-5")
    expect(page.locator("#aw-case")).to_contain_text("negative debt")


def test_paper_gets_every_listed_case(page, saved):
    page.goto(saved.as_uri())
    page.get_by_role("searchbox").fill("id-")
    expect(listed(page)).to_have_count(3)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator(".aw-static-case > h2")).to_contain_text(["id-3", "id-4", "id-5"])
    expect(page.locator(".aw-static-case")).to_have_count(3)
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    expect(page.locator(".aw-static-case")).to_have_count(0)


def test_it_reads_with_scripts_off(browser, saved):
    context = browser.new_context(java_script_enabled=False)
    page = context.new_page()
    page.goto(saved.as_uri())
    page.get_by_role("link", name="007").last.click()
    expect(page.locator("#case-2")).to_be_in_viewport()
    for text in ("not stated", "A typical row", "What would change it", "the model is wrong"):
        assert text in page.locator("#case-2").inner_text()
    assert page.locator("img").count() == 0
    context.close()
