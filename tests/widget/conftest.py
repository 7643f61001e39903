import threading

import pytest

import anchors_widget as aw
from tests.support.models import Spy
from tests.support.waiting import wait_until


@pytest.fixture
def spy(loan_pipeline):
    return Spy(loan_pipeline.predict)


@pytest.fixture
def make_widget(spy, loans, denied_row):
    """Builds widgets on the spy, and checks afterwards that closing them left no thread."""
    explainer, widgets = aw.TabularExplainer(spy, loans), []

    def make(rows=denied_row, **options):
        widgets.append(aw.AnchorWidget(explainer, rows, **options))
        spy.forget()
        return widgets[-1]

    yield make
    for widget in widgets:
        widget.close()
    spy.may_answer.set()
    wait_until(lambda: not any(thread.name == "anchors_widget" for thread in threading.enumerate()))
