import anchors_widget as aw
from anchors_widget.view.evidence import may_improve, offer_text


def test_nothing_is_offered_for_a_short_broad_rule_or_one_that_is_no_better(loans, denied_row):
    explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, loans)
    shown, realistic = (
        explainer.explain(denied_row, sampler=s) for s in ("perturbed", "realistic")
    )
    assert (may_improve(shown), offer_text(shown, realistic)) == (False, "")
    failed = explainer.explain(denied_row, max_conditions=0)
    assert may_improve(failed)
    assert "1 condition is certified" in offer_text(failed, realistic)
    assert offer_text(realistic, failed) == ""
