"""Whether a model tells capitals from small letters."""

import numpy as np
import pandas as pd

from anchors_widget._utils.tasks import Task
from anchors_widget.model.batches import Inputs
from anchors_widget.model.predictions import Predictions
from anchors_widget.model.run import Run
from anchors_widget.text.corpus import Corpus

_ASKED = 32


def ignores_case(corpus: Corpus, known: Predictions, run: Run) -> Task[bool]:
    """Ask about real texts again with every letter in its other case."""
    # Class by class, since a model that misreads a text may well give it the common class.
    codes, _ = pd.factorize(known.labels)
    turns = pd.Series(codes).groupby(codes).cumcount().to_numpy()
    chosen = np.argsort(turns, kind="stable")[:_ASKED]
    swapped = Inputs(lambda positions: [_swapped(t) for t in corpus.take(positions)], chosen)
    outputs = (yield from run.predict(swapped, "setting up")).outputs
    has_evidence = codes.any() or len(np.unique(known.outputs.astype(str))) > 2
    changed = known[chosen].disagreement(outputs)
    is_same = changed is None if known.noise is None else (changed or 0) <= known.noise
    return bool(has_evidence and is_same)


def _swapped(text: str) -> str:
    """Letters such as ß do not come back from a change of case, so they stay."""
    return "".join(c.swapcase() if c.swapcase().lower() == c.lower() else c for c in text)
