"""Warnings as a report's reader needs them: what was found, with no advice about arguments."""

from anchors_widget.records.evidence import Notice

# These end in a colon and then advice, as they have since the first release.
_ENDING_IN_ADVICE = {
    "column_kept_out",
    "constant_model",
    "correlated_feature",
    "dates_as_text",
    "few_valid_rows",
    "fill_changes_nothing",
    "guessed_logits",
    "low_threshold",
    "memorised_rows",
    "numbers_as_text",
    "numbers_with_units",
    "similar_labels",
    "thin_support",
    "tiny_coverage",
    "uncrossed_cut",
    "unscaled_pixels",
    "unseen_combinations",
    "unstable_model",
}
_IN_OTHER_WORDS = {
    "guessed_cut": "The cut between the outcomes is only the median score.",
    "fill_hides_too_little": "The fill leaves the model enough to go on in nearly every sample.",
    "fill_unchecked": "The fill may hide too little, which was not checked.",
}
_MORE_COLUMNS = ". Also "


def for_reader(notice: Notice) -> str:
    if notice.code in _IN_OTHER_WORDS:
        return _IN_OTHER_WORDS[notice.code]
    if notice.code == "duplicate_rows":
        return notice.message.partition(" If they are copies")[0]
    if notice.code not in _ENDING_IN_ADVICE:
        return notice.message
    first, also, more = notice.message.partition(_MORE_COLUMNS)
    finding = (first.rpartition(": ")[0] or first).replace("valid accepted", "A check accepted")
    return finding + (also + more or ".")
