"""One JSON-safe description of a result, with all its wording, and the static forms of it."""
