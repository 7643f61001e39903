"""ResNet-50 on photographs and DistilBERT on sentences of reviews. It needs torch and transformers.

The photographs come with scikit-image and scikit-learn. The reviews are from the polarity data set
of Bo Pang and Lillian Lee.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from skimage import data
from sklearn.datasets import load_sample_image

import anchors_widget as aw
from benchmarks.options import Options
from benchmarks.referee import Array
from benchmarks.report import Column, Record, Report, Table, notice

RESNET = "microsoft/resnet-50"
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"

_SIDE = 224
_MOST_SAMPLES = 1500  # for a photograph, which bounds the section's time
_IMAGES_IN_A_CALL = 4  # on a CPU, a larger batch outgrows the cache
_FEWEST_WORDS, _MOST_WORDS = 28, 32


class Photograph(NamedTuple):
    """A sample image, and whom to credit."""

    name: str
    load: Callable[[], Array]
    credit: str


PHOTOGRAPHS = (
    Photograph("coffee", data.coffee, "Rachel Michetti, CC0"),
    Photograph("china", lambda: load_sample_image("china.jpg"), "danielbuechele, CC BY 2.0"),
    Photograph("chelsea", data.chelsea, "Stefan van der Walt, CC0"),
)
_COLUMNS = (
    Column("input", "Input"),
    Column("outcome", "Prediction"),
    Column("parts", "Parts"),
    Column("status", "Status"),
    Column("length", "Length"),
    Column("precision", "Precision", ".1%"),
    Column("samples", "Samples", ","),
    Column("seconds", "Seconds", ".0f"),
    Column("rule", "Rule"),
)


def run(options: Options) -> Report:
    """Explain each input once, with the pipeline as the model."""
    return Report([_photographs(options), _sentences(options)])


def _photographs(options: Options) -> Table:
    import torch  # once the run's limit of one thread is set, so that torch keeps its own

    model = _pipeline("image-classification", RESNET)
    model.model.to(memory_format=torch.channels_last)
    explainer = aw.ImageExplainer(model, batch_size=_IMAGES_IN_A_CALL)
    chosen, records = PHOTOGRAPHS[: options.count(full=len(PHOTOGRAPHS), quick=1)], []
    for name, load, _ in chosen:
        image = np.array(ImageOps.fit(Image.fromarray(load()), (_SIDE, _SIDE)))
        anchor = explainer.explain(image, max_samples=_MOST_SAMPLES, progress=False)
        records.append(_record(name, anchor, options.output))
    credits = "; ".join(f"{each.name} by {each.credit}" for each in chosen)
    note = (
        f"Cropped to {_SIDE} by {_SIDE}, with the default patches and fill, and "
        f"max_samples={_MOST_SAMPLES}. Threads for torch: {torch.get_num_threads()}. "
        f"Photographs: {credits}."
    )
    return Table(f"{RESNET} on photographs", _COLUMNS, records, note)


def _sentences(options: Options) -> Table:
    title, path = f"{DISTILBERT} on reviews", options.data and options.data / "reviews.csv.gz"
    if path is None or not path.exists():
        notice("Skipping DistilBERT: it needs --data, a folder that holds reviews.csv.gz.")
        return Table(title, _COLUMNS, [])
    explainer = aw.TextExplainer(_pipeline("text-classification", DISTILBERT))
    records = [
        _record(f"review-{row}", explainer.explain(text, progress=False), options.output)
        | {"text": text}
        for row, text in closing_sentences(pd.read_csv(path), options.count(full=4, quick=1))
    ]
    note = (
        f"The first reviews of each sentiment that end in a sentence of {_FEWEST_WORDS} to "
        f"{_MOST_WORDS} words, by their row in reviews.csv.gz from 0. That sentence is explained, "
        "at the defaults. Reviews: the polarity data set of Bo Pang and Lillian Lee."
    )
    return Table(title, _COLUMNS, records, note)


def closing_sentences(reviews: pd.DataFrame, count: int) -> list[tuple[int, str]]:
    """Take the sentiments in turn. A review has a sentence a line, and often ends in a verdict."""
    last = reviews["text"].str.strip().str.split("\n").str[-1].str.strip()
    last = last[last.str.endswith(".")]  # some end in a list of other films' marks
    fitting = last[last.str.count(r"\S*\w\S*").between(_FEWEST_WORDS, _MOST_WORDS)]
    turn = fitting.groupby(reviews["sentiment"]).cumcount()
    return list(fitting[turn.sort_values(kind="stable").index[:count]].items())


def _pipeline(task: str, name: str) -> Any:
    from transformers import pipeline

    return pipeline(task, name, device="cpu")


def _record(name: str, anchor: aw.Anchor, output: Path) -> Record:
    """The result is also saved, to be looked at with `Anchor.from_json`."""
    notice(f"{name}: {anchor!r}")
    (output / f"pretrained-{name}.json").write_text(anchor.to_json(), encoding="utf-8")
    return {
        "input": name,
        "outcome": anchor.outcome,
        "parts": anchor.settings.features,
        "status": anchor.status,
        "length": len(anchor.rule),
        "precision": anchor.precision,
        "samples": anchor.cost.rows,
        "seconds": anchor.cost.seconds,
        "rule": ", ".join(map(str, anchor.rule.features)),
        "warnings": [warning.code for warning in anchor.warnings],
    }
