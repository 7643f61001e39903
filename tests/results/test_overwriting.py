"""Saving never destroys something of the user's."""

import openpyxl
import pytest

import anchors_widget as aw
from tests.results.saved_results import SAVED


@pytest.fixture(scope="module")
def review():
    return aw.Review.from_json((SAVED / "review-v1.json").read_text("utf-8"))


@pytest.mark.parametrize("sheets", [["Sheet1"], ["Budget", "Sheet1"]])
def test_a_workbook_of_the_users_is_refused(review, sheets, tmp_path):
    path, book = tmp_path / "book.xlsx", openpyxl.Workbook()
    book.remove(book.active)
    for name in sheets:
        book.create_sheet(name)["A1"] = "mine"
    book.save(path)
    before = path.read_bytes()
    with pytest.raises(FileExistsError, match=r"book\.xlsx.*another name"):
        review.save_table(path)
    assert path.read_bytes() == before


def test_our_own_workbook_is_replaced_until_it_has_been_edited(review, tmp_path):
    path = review.save_table(tmp_path / "book.xlsx")
    book = openpyxl.load_workbook(review.save_table(path))
    book.active["Z2"] = "a reviewer's comment"
    book.save(path)
    with pytest.raises(FileExistsError):
        review.save_table(path)
    assert openpyxl.load_workbook(path).active["Z2"].value == "a reviewer's comment"


def test_a_file_that_is_no_workbook_is_refused(review, tmp_path):
    (path := tmp_path / "book.xlsx").write_text("encrypted, perhaps")
    with pytest.raises(FileExistsError):
        review.save_table(path)


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv", "review.html", "row.html", "summary.html"])
def test_a_read_only_file_is_left_as_it_is(review, name, loans, tmp_path):
    if name == "row.html":
        save = aw.explore(lambda rows: rows["credit_score"] > 640, loans, loans[:1]).save
    elif name == "summary.html":
        save = aw.SummaryWidget(review.summary).save
    else:
        save = review.save if name.endswith("html") else review.save_table
    path = save(tmp_path / name)
    path.chmod(0o444)
    before = path.stat()
    with pytest.raises(PermissionError, match=rf"{name}.*read-only"):
        save(path)
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
