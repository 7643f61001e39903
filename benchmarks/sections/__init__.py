"""To add a section, write a module with `run(options) -> Report` and name it here."""

SECTIONS = (
    "models",
    "peers",
    "engine",
    "others",
    "thresholds",
    "path",
    "flagged",
    "budget",
    "seeds",
    "observed",
    "new_rows",
    "frames",
    "exhaustive",
    "scale",
    "live",
    "many",
    "summary",
    "slices",
    "reasons",
    "reason_codes",
    "counterfactuals",
    "text",
    "long_texts",
    "images",
)
OPT_IN = ("pretrained",)  # run only when named, as they download models
