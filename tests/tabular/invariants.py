"""What must be true of any explanation of any table."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd

import anchors_widget as aw
from tests.support.models import Spy
from tests.tabular.columns import cells, row_of


def codes(anchor):
    return {notice.code for notice in anchor.warnings}


def model_of(data, names, position):
    """True where each named column is on the same side of its median as one row is."""

    def ranks(column):
        if column.dtype.kind in "iufmM" and not isinstance(column.dtype, pd.SparseDtype):
            return column
        return column.astype(object).astype(str).where(column.notna().to_numpy(bool))

    def side(rows, name):
        column = ranks(cells(rows, name))
        present = column.notna().to_numpy(bool)
        sides = np.full(len(column), -1)
        if present.any():
            sides[present] = (column[present] > middles[name]).to_numpy(bool)
        return sides

    ordered = {
        name: ranks(cells(data, name)).dropna().drop_duplicates().sort_values() for name in names
    }
    middles = {n: v.iloc[(len(v) - 1) // 2] if len(v) else None for n, v in ordered.items()}
    own = {name: side(data, name)[position] for name in names}
    return lambda rows: np.all([side(rows, name) == own[name] for name in names], axis=0)


def _dense(dtypes):
    """A result holds its few examples dense."""
    return [dtype.subtype if isinstance(dtype, pd.SparseDtype) else dtype for dtype in dtypes]


def _explain(spy, data, row, progress, **options):
    """Explain a row, and check that dtypes are kept and that the rule matches."""
    before = data.copy() if isinstance(data, pd.DataFrame) else data.clone()
    explainer = aw.TabularExplainer(spy, data, **options)
    anchor = explainer.explain(row, progress=progress)

    assert data.equals(before)
    for batch in spy.batches:
        assert type(batch) is type(data)
        assert list(batch.columns) == list(data.columns)
        assert list(batch.dtypes) == list(data.dtypes)

    assert anchor.rule.matches(row).tolist() == [True]
    assert anchor.rule.matches(anchor.instance).tolist() == [True]
    assert anchor.coverage == anchor.rule.matches(data).mean()
    return explainer, anchor


def explain_and_check_basics(model, data):
    """The quick check, for the matrix of dtypes and containers."""
    return _explain(Spy(model), data, row_of(data, 0), progress=False)[1]


def explain_and_check(model, data, position=0, **options):
    """The full check, which also covers examples, queries, storage, reasons and changes."""
    is_pandas = isinstance(data, pd.DataFrame)
    spy, row, stages = Spy(model), row_of(data, position), []
    explainer, anchor = _explain(spy, data, row, lambda each: stages.append(each.stage), **options)
    rule = anchor.rule

    if anchor.settings.sampler == "perturbed":
        # The samples behind the reported precision end a call. If that call amended a bound, one
        # more follows, with samples only for the precision by condition.
        for_steps = sum(step.precision_count.total for step in anchor.steps[1:-1])
        batches = spy.batches[: -1 if stages[-1] == "making examples" else None]
        measured = batches[-2 if len(batches[-1]) <= for_steps else -1]
        assert rule.matches(measured)[-anchor.evidence.precision.total :].all()
    for examples in (anchor.holds, anchor.flips):
        assert rule.matches(examples).all()
        assert list(examples.columns) == list(data.columns)
        if is_pandas:
            for name, own, given in zip(
                data, _dense(examples.dtypes), _dense(data.dtypes), strict=True
            ):
                # Only a categorical column with rare labels may have lost some of its categories.
                assert own == given or data[name].value_counts().between(1, 4).any()
                assert own.name == given.name

    counts = [step.coverage_count.hits for step in anchor.steps]
    assert counts == [rule[:length].matches(data).sum() for length in range(len(rule) + 1)]
    assert all(wider >= narrower for wider, narrower in pairwise(counts))
    assert anchor.coverage == counts[-1] / len(data)
    if is_pandas and all(isinstance(name, str) for name in rule.features):
        assert data.query(rule.to_query()).index.equals(data.index[rule.matches(data)])

    assert str(anchor)
    assert anchor.describe()
    assert anchor._repr_html_()
    for copy in (aw.Anchor.from_json(anchor.to_json()), pickle.loads(pickle.dumps(anchor))):
        assert copy == anchor
        assert (copy.rule.matches(data) == rule.matches(data)).all()
    assert explainer.evaluate(row, rule, data=data, progress=False).coverage == anchor.coverage

    reasons, changes = explainer.reasons(row), explainer.counterfactuals(row, n=1)
    assert reasons.prediction == changes.prediction == anchor.prediction
    for result in (reasons, changes):
        assert result.describe()
        assert type(result).from_json(result.to_json()) == result
    for each in changes:
        assert explainer.reasons(each.instance).prediction == each.prediction != anchor.prediction
    for batch in spy.batches:
        assert list(batch.dtypes) == list(data.dtypes)
    return anchor
