"""What every test shares: the reference data, results folders, seeded property tests, and the rule on skips in CI."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# Test processes already fill every core, and spinning BLAS threads on top slow some tests fiftyfold.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

NO_REFERENCE_DATA = "the reference data is not beside the checkout"
"""It is not ours to hand out, so this is the one skip that CI allows."""


@pytest.fixture(scope="session")
def shared_data():
    data = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not data.is_dir():
        pytest.skip(NO_REFERENCE_DATA)
    return data


def _failed_if_skipped(report):
    if report.skipped and os.environ.get("CI") and NO_REFERENCE_DATA not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"a skip fails in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped((yield))


@pytest.fixture(scope="session")
def measured_once(tmp_path_factory):
    """A folder with scans/, manifest.csv and out/. A test works on a copy."""
    from results_folders import measured_folder

    return measured_folder(tmp_path_factory.mktemp("measured")).parent


@pytest.fixture
def out(measured_once, tmp_path):
    """A results folder of simulated scans, for this test alone."""
    return shutil.copytree(measured_once, tmp_path / "study") / "out"


@pytest.fixture
def results(tmp_path):
    """An empty results folder."""
    from bladderwall.results.store import Store

    with Store(tmp_path / "out", create=True) as opened:
        yield opened
