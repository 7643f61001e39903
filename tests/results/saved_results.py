"""The results that release 0.1.0 stored, which spare a test the search for its own."""

import pickle
from pathlib import Path

from anchors_widget.results.summary import Disagreement

SAVED = Path(__file__).with_name("saved")
RELEASED = SAVED / "release-0.1.0"
_ADDED = ("reasons", "counterfactuals", "review", "recheck", "slices")


def unpickled(name):
    return pickle.loads((RELEASED / f"{name}.pickle").read_bytes())


def added_in_version_1():
    """The kinds that came after every-kind-v1.pickle was saved."""
    paths = (SAVED / f"{name}-v1.pickle" for name in _ADDED)
    return [each for path in paths for each in pickle.loads(path.read_bytes())]


def every_kind():
    """At least one of each thing that a user is handed."""
    whole = ["text", "image", "summary", "stability", "anchors", "interrupted", "rule"]
    anchor, summary = unpickled("observed"), unpickled("summary")
    return [
        *map(unpickled, whole),
        *(predicate for name in ("text", "image") for predicate in unpickled(name).rule),
        *unpickled("rule"),
        *(anchor.evidence, anchor.steps[-1], anchor.warnings[0], anchor.settings, anchor.cost),
        *(summary.covered, summary.contributions[0], summary.classes[0], summary.features[0]),
        Disagreement(0, 1, 7),
        *added_in_version_1(),
    ]
