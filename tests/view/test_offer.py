import anchors_widget as aw
from anchors_widget.view.anchor import describe
from tests.support.drawings import elements


def suggests_realistic(anchor):
    links = elements(describe(anchor)["headline"], "Request")
    return any(each.attributes["request"].get("value") == "realistic" for each in links)


def test_the_realistic_sampler_is_suggested_only_for_a_poor_rule_of_another(loans, denied_row):
    explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, loans)
    assert suggests_realistic(explainer.explain(denied_row, max_conditions=0))
    assert not suggests_realistic(explainer.explain(denied_row))
    assert not suggests_realistic(
        explainer.explain(denied_row, sampler="realistic", max_conditions=0)
    )
    assert not suggests_realistic(explainer.evaluate(denied_row, []))
