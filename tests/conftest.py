import os

import hypothesis
import pytest

import anchors_widget as aw
from tests.support.models import fit_loan_pipeline

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def loans():
    """The synthetic loan table. Tests must not change it."""
    return aw.make_loans(3000)[0]


@pytest.fixture(scope="session")
def loan_pipeline():
    return fit_loan_pipeline(*aw.make_loans(3000))


@pytest.fixture(scope="session")
def loan_explainer(loan_pipeline, loans):
    return aw.TabularExplainer(loan_pipeline, loans)


@pytest.fixture(scope="session")
def denied_row(loans):
    """A row that both the pipeline and the plain policy deny."""
    clear = loans.query("credit_score < 580 and debt_to_income > 0.45 and not has_cosigner")
    return clear.dropna().iloc[0]


@pytest.fixture(scope="session")
def lacking():
    """Call with the name of a missing tool: skips loudly, or fails where CI=true."""

    def skip_or_fail(tool):
        if os.environ.get("CI") == "true":
            pytest.fail(f"{tool} is missing, and CI must not skip the tests that need it.")
        pytest.skip(f"{tool} is missing")

    return skip_or_fail


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "browser":
            item.add_marker(pytest.mark.slow)


def pytest_configure(config):
    # Tests run side by side, and threads that spin for a busy core slow them all down.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ.setdefault(name, "1")


def pytest_terminal_summary(terminalreporter, config):
    reasons = {report.longrepr[2] for report in terminalreporter.stats.get("skipped", ())}
    for reason in sorted(reason for reason in reasons if reason.endswith(" is missing")):
        message = (
            f"WARNING: {reason.removeprefix('Skipped: ')}, so the tests that need it were SKIPPED"
        )
        terminalreporter.write_sep("!", message, red=True, bold=True)
