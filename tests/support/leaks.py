"""Tables with planted private values, and a search for those values in anything saved."""

import base64
import gzip
import json
import pickle
import pickletools
import re
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd

RARE_JOB, OUTLIER = "Lighthouse keeper", 9_876_543.21
JOBS = ["clerk", "driver", "nurse", "teacher"]
_PACKED = re.compile(r'<script type="text/plain"[^>]*>([^<]*)</script>')
_SCRIPT_OR_STYLE = re.compile(r"<(script|style)\b.*?</\1>", re.DOTALL)
_NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")


def people(size, seed):
    """Synthetic. The last row has the rare job, and the one before it the outlying salary."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "email": [f"zq{number:05d}@example.org" for number in range(size)],
            "note": [f"spoke of xk{number:05d} on the phone" for number in range(size)],
            "age": rng.integers(20, 66, size),
            "salary": (rng.integers(20_000, 90_000, size) + rng.integers(1, 100, size) / 100),
            "job": rng.choice(JOBS, size).astype(object),
            "illness": rng.choice(["asthma", "diabetes", "migraine"], size).astype(object),
            "born": pd.Timestamp("1960-01-01")
            + pd.to_timedelta(rng.permutation(15_000)[:size], "D"),
        }
    )
    table.loc[size - 1, "job"], table.loc[size - 2, "salary"] = RARE_JOB, OUTLIER
    table.loc[:3, "illness"] = "none known"
    return table.assign(salary=table["salary"].round(2))


def stored_as(table, form):
    """The same table, with its columns held in another way."""
    if form == "categories":
        return table.astype(dict.fromkeys(["email", "job", "illness"], "category"))
    if form == "ordered":
        return table.assign(job=pd.Categorical(table["job"], ordered=True))
    if form == "text":
        salary = table["salary"].map("${:,.2f}".format)
        return table.assign(salary=salary, born=table["born"].dt.strftime("%Y-%m-%d"))
    if form == "objects":
        salary = [Decimal(f"{amount:.2f}") for amount in table["salary"]]
        return table.assign(salary=salary, born=table["born"].dt.date)
    return table


def salaries(rows):
    return np.array([float(re.sub(r"[$,]", "", str(cell))) for cell in rows["salary"]])


def leaks(text, table, explained=()):
    """The private values in some text, apart from those of the rows at `explained`."""
    others, own = table.drop(index=list(explained)), table.loc[list(explained)]
    found = set(re.findall(r"zq\d{5}|xk\d{5}|asthma|diabetes|migraine|none known|Lighthouse", text))
    found -= set(re.findall(r"zq\d{5}|xk\d{5}|none known|Lighthouse", own.to_csv()))
    numbers = {float(number.replace(",", "")) for number in _NUMBER.findall(text)}
    found |= numbers & set(others["salary"]) - set(own["salary"])
    # A salary without its cents would still point at one person, unless it is a round number.
    whole = {float(round(amount)) for amount in others["salary"] if round(amount) % 100}
    found |= numbers & whole - set(own["salary"].round())
    days = {str(day.date()) for day in others["born"] if day.day != 1}
    return found | set(re.findall(r"\d{4}-\d\d-\d\d", text)) & days


def page_text(page):
    """All that a saved page holds, with its packed parts unpacked and without our own script."""
    html = page if isinstance(page, str) else page.read_text("utf-8")
    packed = [gzip.decompress(base64.b64decode(part)).decode() for part in _PACKED.findall(html)]
    assert packed
    return "\n".join([_SCRIPT_OR_STYLE.sub("", html), *packed])


def pickle_text(result):
    steps = pickletools.genops(pickle.dumps(result))
    return "\n".join(str(argument) for step, argument, _ in steps if step.name != "FRAME")


def workbook_text(path):
    with zipfile.ZipFile(path) as archive:
        parts = [name for name in archive.namelist() if "sheet" in name or "String" in name]
        return "\n".join(archive.read(name).decode() for name in parts)


def result_text(result):
    """Every form of a result that can end up in a file or in a notebook's output."""
    forms = [pickle_text(result), repr(result), str(result)]
    for name in ("to_json", "to_jsonl", "describe", "_repr_html_", "_repr_mimebundle_"):
        forms += [str(getattr(result, name)())] if hasattr(result, name) else []
    forms += [result.to_frame().to_csv()] if hasattr(result, "to_frame") else []
    return "\n".join(forms)


def widget_text(widget):
    """What a notebook stores of a widget: its state, and its snapshots."""
    state = {name: value for name, value in widget.get_state().items() if name not in _CODE}
    return json.dumps([state, widget._snapshot(), widget._boxed_snapshot()], ensure_ascii=False)


_CODE = ("_esm", "_css")
