import numpy as np
import pytest

import anchors_widget as aw
from anchors_widget.view.score import score_text


@pytest.mark.parametrize(
    ("score", "cutoffs", "text"),
    [
        (0.500041234, [0.5], "0.50004"),
        (0.499996123, [0.5], "0.499996"),
        (0.5, [0.5], "0.5"),
        (0.712345, [0.5], "0.712"),
        (0.99999912, [0.5], "0.999999"),
        (0.123449, [0.05, 0.12344], "0.12345"),
        (250_000.26, [250_000], "250,000.26"),
        (0.1 + 0.2, [0.3], "0.30000000000000004"),
    ],
)
def test_a_score_has_the_digits_that_tell_its_side_of_each_cut(score, cutoffs, text):
    assert score_text(score, cutoffs) == text


def test_a_stored_result_knows_its_cuts(loans):
    def model(rows):
        return np.where(rows["credit_score"] > 640, 0.50004, 0.1)

    row = loans.loc[loans["credit_score"].idxmax()]
    anchor = aw.Anchor.from_json(aw.TabularExplainer(model, loans).explain(row).to_json())
    assert anchor.cutoffs == (0.5,)
    assert "50.004% probability of “1” (cut-off 50%)" in " ".join(str(anchor).split())
