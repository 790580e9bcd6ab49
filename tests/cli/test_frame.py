import subprocess
import sys

import pytest
from results_folders import by_file, run_command, save_picture

from bladderwall.cli import COMMANDS
from bladderwall.version import __version__

HEAVY = {"onnxruntime", "matplotlib", "scipy", "torch", "nibabel", "openpyxl", "fastapi"}


def test_help_lists_every_command_and_version_says_the_release(capsys):
    assert run_command("--help") == run_command("--version") == 0
    printed = capsys.readouterr().out
    assert all(f"  {name} " in printed for name in COMMANDS)
    assert printed.endswith(f"bladderwall {__version__}\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["measure", "absent.png", "-o", "out"], "absent.png"),
        (["measure", "scans", "-o", "scans"], "holds the scans"),
        (["measure", "scans", "-o", "scans/a.png"], "is a file"),
        (["measure", "scans", "-o", "out", "--mm-per-pixel", "wide"], "no scale"),
        (["measure", "scans", "-o", "out", "--volume-formula", "7"], "coefficient"),
        (["measure", "scans", "-o", "out", "--manifest", "absent.csv"], "absent.csv"),
        (["measure", "scans", "-o", "out", "--model", "scans/a.png"], "not an ONNX model"),
        (["measure", "scans", "-o", "out", "--ruler-tick-mm", "inf"], "not inf"),
        (["track", "scans", "-o", "out", "--start", "absent.nii"], "absent.nii"),
        (["track", "scans", "-o", "out", "--baseline", "first"], "time points"),
        (["export", "scans", "--to", "masks"], "not a results folder"),
        (["export", "scans", "--to", "xlsx"], '--to cannot be "xlsx": type masks, excel, dicom, slicer or video'),
        (["export", "scans"], "--to is missing: type masks, excel"),
        (["measure", "scans"], "--out is missing: type --out OUT"),
        (["measure", "scans", "-o", "out", "--ruler-tick-mm", "1cm"], '"1cm": type a number of millimetres, with no'),
        (
            ["track", "scans", "-o", "out", "--tr-s", "0,005"],
            "a number of seconds, with no unit and with a decimal point",
        ),
        (["measure", "scans", "-o", "out", "--jobs", "0"], "type a whole number, 1 or more"),
        (["review", "--port", "http"], "type a whole number from 0 to 65535"),
        (["train", "bladder", "scans", "-o", "a.onnx"], 'KIND cannot be "bladder": type lumen, wall, edge-picker or'),
    ],
)
def test_a_wrong_call_gets_one_line_and_status_2_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    save_picture(tmp_path / "scans" / "a.png")
    assert run_command(*arguments) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [path.name for path in tmp_path.rglob("*")] == ["scans", "a.png"]


def test_measure_sums_up_and_leaves_the_heavy_libraries_to_its_workers(tmp_path):
    save_picture(tmp_path / "a.png")
    script = (
        "import atexit, sys; from bladderwall.cli import main\n"
        "atexit.register(lambda: print(*sys.modules)); main(['measure', 'a.png', '-o', 'out'])"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "bladderwall.batch.run" in done.stdout.split()
    assert not HEAVY & set(done.stdout.split())
    assert "1 measured." in done.stderr.splitlines()
    assert "--mm-per-pixel" in done.stderr
    assert (tmp_path / "out" / by_file(tmp_path / "out")["a.png"]["overlay"]).exists()


def test_a_run_says_why_a_scale_in_centimetres_leaves_its_scans_doubtful(tmp_path, capsys):
    assert run_command("measure", save_picture(tmp_path / "a.png"), "-o", tmp_path / "out", "--mm-per-pixel", 0.02) == 0
    assert "a.png: The scale that was given makes the bladder far too small" in capsys.readouterr().err
