"""The inputs that a result carries, in the forms that users work with."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.values import join_pieces
from anchors_widget.records.scene import ColumnType, Example, Scene, TableScene, TextScene


def instance_of(scene: Scene) -> Any:
    if isinstance(scene, TableScene):
        row = _objects(scene.row)
        return pd.Series(row, _names(scene), dtype=object, name=scene.label)
    return "".join(scene.pieces) if isinstance(scene, TextScene) else scene.image.copy()


def batch_of(scene: Scene, examples: Sequence[Example[Any]]) -> Any:
    inputs = [example.input for example in examples]
    if isinstance(scene, TableScene):
        columns = [
            _column(kind, [row[position] for row in inputs])
            for position, kind in enumerate(scene.columns)
        ]
        return pd.concat(columns, axis=1).set_axis(_names(scene), axis=1)
    if isinstance(scene, TextScene):
        return [join_pieces(pieces) for pieces in inputs]
    return np.array(inputs, dtype=scene.image.dtype).reshape(-1, *scene.image.shape)


def _names(scene: TableScene) -> "pd.Index[Any]":
    return pd.Index([column.name for column in scene.columns])


def _objects(values: Sequence[Any]) -> Any:
    return np.fromiter(values, dtype=object, count=len(values))


def _column(kind: ColumnType, values: list[Any]) -> "pd.Series[Any]":
    column = pd.Series(_objects(values), dtype=object)
    if kind.categories is not None:
        return column.astype(
            kind.original or pd.CategoricalDtype(list(kind.categories), kind.ordered)
        )
    dtype = re.sub(r"^Sparse\[(\w+).*", r"\1", kind.dtype)  # pandas cannot read a fill value back
    try:
        return pd.Series(values, dtype=dtype) if dtype != "object" else column
    except (TypeError, ValueError, ImportError, NotImplementedError):
        return column  # a dtype that this installation lacks, such as Arrow's without pyarrow
