"""Three ways to one counterfactual for a row of an integer-coded table.

Each is set up on a workload and its probabilities, and gives a changed row or None.
"""

import contextlib
import io
from collections.abc import Callable
from types import SimpleNamespace
from typing import TypeAlias

import dice_ml
import numpy as np
import pandas as pd
from nice import NICE
from raiutils.exceptions import UserConfigValidationException

import anchors_widget as aw
from benchmarks.referee import Array, Predict
from benchmarks.report import OURS
from benchmarks.workloads import Workload

Find: TypeAlias = Callable[[Array], Array | None]


def ours(workload: Workload, probabilities: Predict) -> Find:
    """Ask for one answer, as the peers are asked."""
    explainer = aw.TabularExplainer(
        probabilities, workload.train, categorical=list(workload.categories)
    )

    def find(row: Array) -> Array | None:
        found = explainer.counterfactuals(row, n=1, progress=False)
        return found[0].instance.to_numpy(float) if found else None

    return find


def dice(workload: Workload, probabilities: Predict) -> Find:
    """Run DiCE's default method, which wants a frame with its labels as text."""
    names = workload.feature_names
    labels = [names[position] for position in workload.categories]
    is_whole = (workload.train % 1 == 0).all(axis=0)
    whole = [name for name, flag in zip(names, is_whole, strict=True) if flag]

    def frame(rows: Array) -> pd.DataFrame:
        typed = pd.DataFrame(rows, columns=names).astype(dict.fromkeys(whole, int))
        return typed.astype(dict.fromkeys(labels, str))

    data = dice_ml.Data(
        dataframe=frame(workload.train).assign(outcome=probabilities(workload.train).argmax(1)),
        continuous_features=[name for name in names if name not in labels],
        outcome_name="outcome",
    )
    model = SimpleNamespace(predict_proba=lambda rows: probabilities(rows.to_numpy(float)))
    explainer = dice_ml.Dice(data, dice_ml.Model(model=model, backend="sklearn"))

    def find(row: Array) -> Array | None:
        try:
            with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(None):
                result = explainer.generate_counterfactuals(frame(row[None]), 1, random_seed=0)
        except UserConfigValidationException:  # how it says that it found none
            return None
        found = result.cf_examples_list[0]
        best = (
            found.final_cfs_df if found.final_cfs_df_sparse is None else found.final_cfs_df_sparse
        )
        return np.asarray(best[names].to_numpy(float)[0])

    return find


def nice(workload: Workload, probabilities: Predict) -> Find:
    """Run NICE for sparsity, its default, with any training row as a neighbour."""
    explainer = NICE(
        probabilities,
        workload.train.copy(),
        list(workload.categories),
        y_train=probabilities(workload.train).argmax(1),
    )
    return lambda row: np.asarray(explainer.explain(row[None].copy())[0], dtype=float)


CONTENDERS = {OURS: ours, "DiCE": dice, "NICE": nice}
