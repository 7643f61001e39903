"""From a model and a row to a live view, in one call."""

import inspect
from typing import Any

from anchors_widget.tabular.explainer import TabularExplainer
from anchors_widget.widget.anchor_widget import AnchorWidget


def explore(model: Any, data: Any, rows: Any, **options: Any) -> AnchorWidget:
    """Explain a model's prediction for a row of a table, in a live widget.

    Parameters
    ----------
    model : object with `predict`, or callable
    data : pandas or polars DataFrame, or 2-D array
        Usually the training rows, without the target.
    rows
        The row to explain, or a table of rows to step through.
    **options
        Any keyword of `TabularExplainer` or of `AnchorWidget`.

    Examples
    --------
    >>> import anchors_widget as aw
    >>> X, _ = aw.make_loans()
    >>> widget = aw.explore(lambda rows: rows["credit_score"] > 640, X, X.iloc[0])
    >>> widget.threshold = 0.99
    >>> widget.anchor.status
    'found'
    """
    for_explainer, for_widget = _keywords(TabularExplainer), _keywords(AnchorWidget)
    if unknown := [name for name in options if name not in for_explainer | for_widget]:
        allowed = ", ".join(sorted(for_explainer | for_widget))
        raise TypeError(f"explore got an unexpected keyword {unknown[0]!r}; it takes {allowed}.")
    shape: Any = getattr(data, "shape", ())
    if len(shape) == 2 and shape[0] != shape[1] and getattr(rows, "shape", None) == shape[:1]:
        raise ValueError(
            "The third argument is the row or rows to explain, not the target; got one value for "
            f"each of the {len(rows):,} rows of data. Try explore(model, X, X)."
        )
    explainer = TabularExplainer(
        model, data, **{k: v for k, v in options.items() if k in for_explainer}
    )
    return AnchorWidget(
        explainer, rows, **{k: v for k, v in options.items() if k not in for_explainer}
    )


def _keywords(kind: Any) -> set[str]:
    parameters = inspect.signature(kind.__init__).parameters.values()
    return {parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY}
