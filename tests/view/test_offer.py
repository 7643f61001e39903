import anchors_widget as aw
from anchors_widget.view.evidence import suggests_realistic


def test_the_realistic_sampler_is_suggested_only_for_a_poor_rule_of_another(loans, denied_row):
    explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, loans)
    assert suggests_realistic(explainer.explain(denied_row, max_conditions=0))
    assert not suggests_realistic(explainer.explain(denied_row))
    assert not suggests_realistic(
        explainer.explain(denied_row, sampler="realistic", max_conditions=0)
    )
    assert not suggests_realistic(explainer.evaluate(denied_row, []))
