"""Explain one prediction of any model with a certified IF-THEN rule, live in a notebook."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from anchors_widget._version import __version__
from anchors_widget.datasets import make_loans
from anchors_widget.image.explainer import ImageExplainer
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.anchors import Anchors
from anchors_widget.results.pickles import _unpickle as _unpickle
from anchors_widget.results.reasons import Counterfactuals, Reasons
from anchors_widget.results.recheck import Recheck
from anchors_widget.results.review import Review
from anchors_widget.results.slices import Slices
from anchors_widget.results.summary import Summary
from anchors_widget.rules.predicates import Missing, NoneOf, OneOf, Range
from anchors_widget.rules.rule import Rule
from anchors_widget.tabular.explainer import TabularExplainer
from anchors_widget.tabular.slices import compare, find_errors
from anchors_widget.text.explainer import TextExplainer

if TYPE_CHECKING:
    from anchors_widget.widget.anchor_widget import AnchorWidget, explore
    from anchors_widget.widget.summary_widget import SummaryWidget

__all__ = [
    "Anchor",
    "AnchorWidget",
    "Anchors",
    "Counterfactuals",
    "ImageExplainer",
    "Missing",
    "NoneOf",
    "OneOf",
    "Range",
    "Reasons",
    "Recheck",
    "Review",
    "Rule",
    "Slices",
    "Summary",
    "SummaryWidget",
    "TabularExplainer",
    "TextExplainer",
    "__version__",
    "compare",
    "explore",
    "find_errors",
    "make_loans",
]

# Loaded on first use, so that the engine runs with no widget code and no IPython.
_WIDGET_MODULES = {
    "AnchorWidget": "anchor_widget",
    "SummaryWidget": "summary_widget",
    "explore": "anchor_widget",
}


def __getattr__(name: str) -> Any:
    if name not in _WIDGET_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.widget.{_WIDGET_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
