"""What has to hold on other people's computers."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bladderwall import exports
from bladderwall.errors import MissingExtraError
from bladderwall.results.store import Store


def test_loading_a_model_leaves_no_identifier_or_queue_of_telemetry(tmp_path):
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"), str(tmp_path))
    given = {name: value for name, value in os.environ.items() if name not in ("CI", "ORT_DISABLE_TELEMETRY")}
    source = "from bladderwall.models import shipped; print(shipped('wall').role)"
    done = subprocess.run([sys.executable, "-c", source], env=given | homes, capture_output=True)
    assert (done.stdout.strip(), list(tmp_path.iterdir())) == (b"wall", [])


def test_opening_results_writes_nothing_that_a_sync_client_would_copy(tmp_path):
    Store(tmp_path, create=True).close()
    os.utime(tmp_path, ns=(0, 0))
    Store(tmp_path).close()
    assert tmp_path.stat().st_mtime_ns == 0


def test_without_highdicom_the_install_command_is_given(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "highdicom", None)
    with Store(tmp_path / "out", create=True) as results, pytest.raises(MissingExtraError, match=r"\[dicom\]"):
        exports.export(results, "dicom", tmp_path / "dicom")


def test_ci_allows_no_skip_but_for_the_reference_data(tmp_path):
    (tests := tmp_path / "checkout" / "tests").mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "conftest.py", tests)
    (tests / "test_a.py").write_text(
        "def test_data(shared_data): pass\ndef test_other():\n    pytest.skip()\nimport pytest"
    )
    (tests / "test_b.py").write_text("import pytest\npytest.importorskip('no_such_library')")
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    only_pytest = {"CI": "true", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=tests, env=os.environ | only_pytest, capture_output=True, text=True)
    assert "1 failed, 1 skipped, 1 error" in done.stdout
    assert "FAILED test_a.py::test_other" in done.stdout
