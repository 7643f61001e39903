from anchors_widget.rules.predicates import Missing, NoneOf, OneOf, Range
from anchors_widget.rules.rule import Rule
from anchors_widget.tabular.explainer import TabularExplainer
from anchors_widget._version import __version__
