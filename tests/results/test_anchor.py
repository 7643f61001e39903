import dataclasses
import pickle
import subprocess
import sys

import pytest
from IPython.core.formatters import DisplayFormatter
from IPython.lib.pretty import pretty

import anchors_widget as aw
from anchors_widget.results.evidence import Cost


@pytest.fixture(scope="module")
def anchor(loan_explainer, denied_row):
    return loan_explainer.explain(denied_row, threshold=0.9)


def test_it_is_frozen_and_compared_without_its_cost(anchor):
    twin = dataclasses.replace(anchor, cost=Cost(calls=999))
    assert len({anchor, twin, pickle.loads(pickle.dumps(anchor))}) == 1
    assert anchor != dataclasses.replace(anchor, outcome="other")
    assert anchor != str(anchor)
    with pytest.raises(dataclasses.FrozenInstanceError):
        anchor.threshold = 0.5


def test_its_samples_meet_the_rule_and_hold_or_flip(anchor, loan_pipeline, denied_row):
    assert anchor.instance.equals(denied_row)
    assert set(loan_pipeline.predict(anchor.holds)) == {"denied"}
    assert set(loan_pipeline.predict(anchor.flips)) == {"approved"}
    assert anchor.rule.matches(anchor.holds).all()
    assert anchor.rule.matches(anchor.flips).all()


def test_a_notebook_gets_every_static_form(anchor):
    forms, _ = DisplayFormatter().format(anchor)
    assert set(forms) == {"text/plain", "text/html", "text/markdown", "text/latex"}
    assert forms["text/plain"] == str(anchor)


def test_it_prints_in_full_alone_and_on_one_line_in_a_list(anchor):
    assert str(anchor).splitlines()[0] == f"IF {anchor.rule} THEN denied"
    assert pretty(anchor) == str(anchor)
    assert pretty([anchor]) == f"[{anchor!r}]"
    assert repr(dataclasses.replace(anchor, outcome="a\n\x1b[2J")).isprintable()


def test_examples_can_be_left_out_of_json(anchor):
    bare = aw.Anchor.from_json(anchor.to_json(examples=False))
    assert bare == anchor.without_examples()
    assert (bare.rule, bare.evidence) == (anchor.rule, anchor.evidence)
    assert bare.describe() == anchor.describe()
    assert bare.holds.empty
    with pytest.raises(TypeError, match="examples must be True or False"):
        anchor.to_json(examples="False")


def test_another_process_displays_it_with_no_model(anchor):
    code = (
        "import sys, anchors_widget as aw;"
        "sys.stdout.buffer.write(aw.Anchor.from_json(input())._repr_html_().encode())"
    )
    shown = subprocess.check_output([sys.executable, "-c", code], input=anchor.to_json().encode())
    assert shown.decode() == anchor._repr_html_()
