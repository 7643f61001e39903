import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tabular.columns import COMMON, CONTAINERS, KINDS, make_column
from tests.tabular.invariants import explain_and_check, model_of


@st.composite
def mixed_tables(draw):
    container = draw(st.sampled_from(list(CONTAINERS)))
    offered = list(KINDS if container == "pandas" else COMMON)
    kinds = draw(st.lists(st.sampled_from(offered), min_size=1, max_size=5, unique=True))
    size = draw(st.sampled_from([300, 40, 5, 1]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    columns = {kind: make_column(kind, rng, size, draw(st.booleans())) for kind in kinds}
    return CONTAINERS[container](pd.DataFrame(columns)), draw(st.integers(0, size - 1))


@settings(max_examples=60)
@given(mixed_tables(), st.sampled_from(["perturbed", "observed"]))
def test_any_mixed_table_keeps_the_invariants(table_and_position, sampler):
    data, position = table_and_position
    model = model_of(data, list(data.columns)[:2], position)
    explain_and_check(model, data, position, sampler=sampler)


def test_a_bound_amended_while_certifying_keeps_the_invariants():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({kind: make_column(kind, rng, 300, False) for kind in ("tiny", "infinite")})
    anchor = explain_and_check(model_of(data, list(data.columns), 0), data)
    assert not anchor.rule[0].high_closed
