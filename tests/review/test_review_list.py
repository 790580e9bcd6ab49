"""The work list gives each scan the status that files.csv does, and finds those with no wall."""

from dataclasses import replace

from made_up_results import add_scan, frame
from results_folders import run_here, save_picture, save_scans

import bladderwall as bw
from bladderwall.pipeline.ultrasound import clip_outcome
from bladderwall.results.records import Edit
from bladderwall.results.store import Store
from bladderwall.review.scan_views import detail, work_list
from bladderwall.ultrasound.timeseries import tally_regions


def made(quality, *, wall=True, bladder=True, doubtful=False, **where):
    each = replace(frame(**where), quality=quality)
    each = each if wall and bladder else replace(each, wall=None, flags=("no_wall",) if bladder else ())
    each = each if bladder else replace(each, outline=None, area_px=None, area_mm2=None)
    return each.doubted() if doubtful else each


def add(results, file, *frames):
    scan = add_scan(results, file, *frames)
    outcome = clip_outcome(list(tally_regions(frames).values()), scan.automatic.layout, scan.automatic.provenance)
    return results.save(replace(scan, automatic=replace(outcome, values=scan.automatic.values)))


def test_status_and_wall_are_those_of_files_csv(tmp_path):
    with bw.Results(tmp_path, create=True) as results:
        add(results, "a", made(0.2, doubtful=True), made(0.9, region=1))
        add(results, "b", made(0.2, doubtful=True), made(0.3, region=1, doubtful=True))
        add(results, "c", made(0.1), made(0.7, index=1), made(0.8, index=2))
        add(results, "d", made(0.6, wall=False))
        add(results, "e", made(0.5, bladder=False), made(0.4, region=1, wall=False))
        cleared = add(results, "f", made(0.9), made(0.25, region=1, doubtful=True))
        cleared = results.edit(cleared, Edit("Ann", "no bladder"), frames=[made(1.0, bladder=False)])
        assert (cleared.status, cleared.counts) == ("doubtful", False)
        add(results, "g", made(0.6, wall=False), made(0.6, index=1))
        results.edit(add(results, "h", made(0.6)), Edit("Ann", "calipers"), frames=[made(1.0, wall=False)])
        results.edit(add(results, "i", made(0.6, wall=False)), Edit("Ann", "calipers"), frames=[made(1.0)])
        rows = work_list(results, None)
        assert [row["status"] for row in rows] == [row["status"] for row in results.table("files")]
        assert [row["name"] for row in rows if row["no_wall"]] == ["d", "e", "h"]
        assert [row["name"] for row in rows if row["doubtful"]] == ["a", "b", "f"]
        assert detail(results, bw.accept(results, cleared, reader="Ann"))["status"] == "ok"


def test_a_study_that_measure_left_to_track_waits_for_the_pages_button(tmp_path):
    run_here(
        [save_scans(tmp_path) / "mri.nii.gz", save_picture(tmp_path / "a.png")], tmp_path / "out", kind="ultrasound"
    )
    with Store(tmp_path / "out") as results:
        told = detail(results, results.scan("mri.nii.gz"))
    assert (told["status"], told["message"]) == ("pending", "")
