"""Every method over many rows fails and stops alike, and a file holds what was written to it."""

import csv
import errno
import json
import os
import pickle
import random
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from openpyxl import load_workbook

import anchors_widget as aw
from anchors_widget.view.spreadsheet import as_csv

METHODS = ["explain_many", "review", "summarize", "recheck"]
DATA = pd.DataFrame(np.random.default_rng(0).integers(100, size=(600, 2)), columns=["a", "b"])
ROWS = DATA[:19]
POISON = 123_456


class Model:
    """It raises `error` at the calls in `failing`, and for any batch that has the poison."""

    def __init__(self):
        self.calls, self.failing, self.error = 0, (), ConnectionError

    def __call__(self, rows):
        self.calls += 1
        if self.calls in self.failing or (rows["b"] == POISON).any():
            raise self.error(f"no answer for {rows['b'].max()}")
        return rows["a"] > 50


@pytest.fixture(scope="module")
def stored():
    return aw.TabularExplainer(Model(), DATA).explain_many(ROWS, progress=False)


def prepared(method, stored, rows=ROWS):
    """A model whose calls are counted from now on, and a function that runs the method on it."""
    model = Model()
    explainer = aw.TabularExplainer(model, DATA)
    model.calls = 0
    given = stored if method == "recheck" else rows
    return model, lambda **options: getattr(explainer, method)(
        given, **{"progress": False, **options}
    )


def poisoned(position):
    rows = ROWS.copy()
    rows.loc[position, "b"] = POISON
    return rows


def copies(result):
    yield pickle.loads(pickle.dumps(result))
    if isinstance(result, aw.Anchors):
        yield aw.Anchors.from_jsonl(result.to_jsonl())
    else:
        yield type(result).from_json(result.to_json())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("error", "text"),
    [(ConnectionError, "1 of 19 r.* failed; see .failures"), (KeyboardInterrupt, "Interrupted")],
)
def test_trouble_at_the_last_row_but_one_keeps_the_work_before_it(method, error, text):
    rows = poisoned(17)
    stored = aw.TabularExplainer(lambda rows: rows["a"] > 50, DATA).explain_many(rows)
    model, run = prepared(method, stored, rows)
    model.error = error
    with pytest.warns(UserWarning, match=text) as caught:
        result = run()
    assert [each.filename for each in caught] == [__file__]
    assert str(POISON) not in str(caught[0].message)
    is_interrupt = error is KeyboardInterrupt
    for each in (result, *copies(result)):
        assert each == result
        assert each.interrupted == is_interrupt
        assert list(each.failures) == ([] if is_interrupt else [17])
        assert ("interrupted" in repr(each)) == is_interrupt
    count = result.certified.total if method == "summarize" else len(result)
    assert count in ((16, 17) if is_interrupt else (19,))
    if method in ("summarize", "recheck"):
        assert ("interrupted" if is_interrupt else "failed") in str(result)
        assert str(POISON) not in str(result) + result.to_json()
    if method == "recheck":
        assert [check.verdict for check in result[:17]] == ["holds"] * 17
        assert is_interrupt or (result[17].verdict, result[17].rule) == (
            "undecided",
            stored[17].rule,
        )


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_trouble_at_a_random_call_changes_no_finished_result_and_is_never_silent(method, stored):
    model, run = prepared(method, stored)
    whole, rng, partial_results = run(), random.Random(0), 0
    for call in sorted(rng.sample(range(1, model.calls + 1), 4)):
        for error, length in ((ConnectionError, 1), (ConnectionError, 99), (KeyboardInterrupt, 1)):
            model, run = prepared(method, stored)
            model.failing, model.error = range(call, call + length), error
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                try:
                    result = run()
                except (ConnectionError, KeyboardInterrupt, ValueError) as raised:
                    result = raised
            if error is ConnectionError and length == 1:
                assert result == whole
                assert not caught
            elif isinstance(result, BaseException):
                assert "no answer" in str(result) or type(result) is error is KeyboardInterrupt
            elif result != whole:
                partial_results += 1
                assert caught
                assert result.failures or result.interrupted or result.summary is None
                if method != "summarize":
                    kept = [i for i in range(len(result)) if i not in result.failures]
                    assert [result[i] for i in kept] == [whole[i] for i in kept]
    assert partial_results


def test_an_interrupt_before_any_rule_is_found_stops_a_summary(stored):
    model, run = prepared("summarize", stored, poisoned(0))
    model.error = KeyboardInterrupt
    with pytest.warns(UserWarning, match="after 0 of 19"), pytest.raises(KeyboardInterrupt):
        run()


def test_a_review_warns_when_the_reasons_of_every_case_fail(stored, monkeypatch):
    def fail(*_):
        raise RuntimeError("no luck")

    monkeypatch.setattr(aw.TabularExplainer, "_find_reasons", fail)
    with pytest.warns(UserWarning, match="3 of 3 rows failed.*RuntimeError: no luck"):
        review = prepared("review", stored, ROWS[:3])[1]()
    assert review.anchors == stored[:3]


def test_a_failure_before_an_interrupt_is_reported_too():
    def model(rows):
        if (rows["b"] == -1).any():
            raise KeyboardInterrupt
        return Model()(rows)

    rows = poisoned(2)
    rows.loc[18, "b"] = -1
    with pytest.warns(UserWarning, match="Interrupted after 15 of 19.* 1 of 19 rows failed"):
        anchors = aw.TabularExplainer(model, DATA).explain_many(rows, progress=False)
    assert list(anchors.failures) == [2]


def test_one_bad_row_does_not_stop_a_summary_of_a_sample_of_the_rows(stored):
    with pytest.warns(UserWarning, match="evenly spaced|position 18") as caught:
        summary = prepared("summarize", stored, poisoned(18))[1](max_rows=7)
    assert ["ConnectionError" in str(each.message) for each in caught] == [True, True]
    assert (summary.failures, summary.certified.hits) == ({18: "ConnectionError"}, 6)


def test_a_row_that_cannot_be_read_does_not_stop_a_summary():
    nanoseconds = pl.Series(np.arange(60) * 10**9 + (np.arange(60) == 1))
    data = pl.DataFrame({"at": nanoseconds.cast(pl.Time), "x": np.arange(60) % 2})
    explainer = aw.TabularExplainer(lambda rows: rows["x"] > 0, data)
    with pytest.warns(UserWarning, match="1 of 4 rows failed"):
        assert list(explainer.summarize(data[:4], progress=False).failures) == [1]


@pytest.mark.parametrize("method", METHODS)
def test_a_notebook_gets_one_progress_line_and_few_updates(method, stored, monkeypatch, capsys):
    outputs = []

    def display(bundle, **_):
        outputs.append(lines := [bundle["text/plain"]])
        return SimpleNamespace(update=lambda bundle, **_: lines.append(bundle["text/plain"]))

    _, run = prepared(method, stored)
    shell = SimpleNamespace(kernel=object())
    ipython = SimpleNamespace(get_ipython=lambda: shell, display=SimpleNamespace(display=display))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    ticks = iter(np.arange(0, 100, 0.05))  # so the 19 rows take one or two seconds
    monkeypatch.setattr("tqdm.std.time", lambda: next(ticks))
    run(progress=True)
    (lines,) = (each for each in outputs if each[-1])
    assert "19/19" in lines[-1]
    assert len(lines) <= 4 + 4 * next(ticks)
    assert not any(capsys.readouterr())


@pytest.mark.slow
def test_an_executed_notebook_holds_one_progress_line(tmp_path):
    nbformat = pytest.importorskip("nbformat")
    from scripts.refresh_notebooks import execute

    cells = [
        "import anchors_widget as aw\nX, _ = aw.make_loans(500)\n"
        "explainer = aw.TabularExplainer(lambda rows: rows['credit_score'] > 640, X)",
        "review = explainer.review(X[:20])",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbformat.write(notebook, tmp_path / "review.ipynb")
    (output,) = execute(tmp_path / "review.ipynb", tmp_path).cells[1].outputs
    assert "20/20" in output.data["text/plain"]


def test_json_lines_cut_at_any_line_are_refused(stored):
    many = aw.Anchors(["ValueError: no", *stored[:4]])
    lines = many.to_jsonl().splitlines(keepends=True)
    assert json.loads(lines[0])["results"] == len(lines) == 5
    for count in range(1, 5):
        with pytest.raises(ValueError, match=f"cut short: it has {count} of its 5 results"):
            aw.Anchors.from_jsonl("".join(lines[:count]))


def test_json_lines_can_be_appended_to_and_are_then_checked_as_a_whole(stored):
    text = stored[:2].to_jsonl() + stored[2:5].to_jsonl()
    assert aw.Anchors.from_jsonl(text) == stored[:5]
    with pytest.raises(ValueError, match="4 of its 5 results"):
        aw.Anchors.from_jsonl("\n".join(text.splitlines()[:-1]))


@pytest.fixture(scope="module")
def review():
    return aw.TabularExplainer(Model(), DATA).review(ROWS[:1], progress=False)


def save(review, path):
    return (review.save if path.endswith(".html") else review.save_table)(path)


@pytest.mark.parametrize("name", ["out.html", "out.csv", "out.xlsx"])
@pytest.mark.parametrize(
    ("step", "code", "kind"),
    [
        ("open", errno.EACCES, PermissionError),
        ("open", errno.ENOSPC, OSError),
        ("replace", errno.EACCES, PermissionError),
    ],
)
def test_a_failed_write_names_the_users_path(review, tmp_path, monkeypatch, name, step, code, kind):
    works = getattr(Path, step)

    def fail(path, *args, **options):
        if path.parent == tmp_path.resolve():
            raise OSError(code, os.strerror(code), str(path))
        return works(path, *args, **options)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Path, step, fail)
    with pytest.raises(kind) as caught:
        save(review, name)
    assert str(caught.value).endswith(f"Cannot write {name!r}: {os.strerror(code)}.")
    assert caught.value.errno == code
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_what_is_not_an_ordinary_file_is_never_replaced(review, tmp_path):
    os.mkfifo(path := tmp_path / "out.csv")
    with pytest.raises(OSError, match="not an ordinary file"):
        review.save_table(path)
    assert path.is_fifo()


def saved_queries(review, folder):
    with review.save_table(folder / "review.csv").open(encoding="utf-8-sig") as file:
        in_csv = [line["query"] for line in csv.DictReader(file)]
    sheet = load_workbook(review.save_table(folder / "review.xlsx")).active
    return in_csv, [line[-1].value for line in sheet][1:]


def review_by_label(column):
    data = pd.DataFrame({column: ["a;-b", "a;'-b", "c"] * 100})
    explainer = aw.TabularExplainer(lambda rows: rows[column] == "a;-b", data)
    return data, explainer.review(data[:1], progress=False)


def test_the_formula_guard_leaves_a_query_as_it_is(tmp_path):
    data, review = review_by_label("k")
    for (query,) in saved_queries(review, tmp_path):
        assert data.query(query)["k"].tolist() == ["a;-b"] * 100
        assert ";-" not in query


def test_a_query_that_the_guard_would_change_is_left_out_of_a_csv_file(tmp_path):
    _, review = review_by_label("k;-1")
    assert saved_queries(review, tmp_path)[0] == [""]


def test_the_saved_query_for_random_labels_selects_the_same_rows():
    rng, alphabet = random.Random(0), ";;;-=+@＝＠ \t\n'\"`\\,#&|ab\u2028\u202e\xa0"
    labels = ["".join(rng.choices(alphabet, k=rng.randint(1, 6))) for _ in range(300)]
    data = pd.DataFrame({"k": labels})
    rules = [
        aw.Rule([rng.choice([aw.OneOf, aw.NoneOf])("k", rng.sample(labels, rng.randint(1, 3)))])
        for _ in range(200)
    ]
    text = as_csv(pd.DataFrame({"query": [rule.to_query() for rule in rules]})).decode("utf-8-sig")
    for rule, line in zip(rules, csv.DictReader(text.splitlines()), strict=True):
        assert data.query(line["query"]).equals(data[rule.matches(data)])


def saved_label(label, folder):
    rows = ROWS[:1].set_axis(pd.Index([label], dtype=object))
    review = aw.TabularExplainer(Model(), DATA).review(rows, n_rules=0, progress=False)
    assert label.replace("\udc80", "?") in review.save_table(folder / "review.csv").read_text(
        "utf-8"
    )
    return load_workbook(review.save_table(folder / "review.xlsx")).active["A2"].value


@pytest.mark.parametrize("label", ["x" * 32_768, "😀" * 20_000], ids=["letters", "emoji"])
def test_a_cell_too_long_for_a_workbook_is_cut_with_a_mark_and_a_warning(label, tmp_path):
    with pytest.warns(UserWarning, match="32,767 characters.*first in row 2.*csv") as caught:
        cell = saved_label(label, tmp_path)
    assert caught[0].filename == __file__
    assert cell.endswith("… [cut]")
    assert 32_700 < len(cell.encode("utf-16-le")) // 2 <= 32_767


@pytest.mark.parametrize("label", ["x" * 32_767, "<r>R&D</r>"], ids=["longest", "markup"])
def test_any_other_text_is_kept_whole_in_a_workbook(label, tmp_path):
    assert saved_label(label, tmp_path) == label


def test_a_badly_decoded_character_does_not_stop_a_table_from_being_saved(tmp_path):
    assert saved_label("caf\udc80", tmp_path) == "caf?"
