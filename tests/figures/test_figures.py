"""Plots, MRI pictures and the overlay video show what was measured."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from live_scanners import screen, screens
from made_up_results import add_scan, frame
from results_folders import mri_study, run_here, views

from bladderwall.exports.video import save_videos
from bladderwall.figures.charts import COLOURS, Chart, Line, Panel, sketch
from bladderwall.figures.clip import clip_chart
from bladderwall.figures.colours import wall_scale
from bladderwall.figures.filling import filling_figure, filling_steps, save_filling_plot
from bladderwall.figures.mri import colour_plate, map_plate, montage_plate, study_pictures
from bladderwall.figures.mri_print import plate_figure, stored_figures
from bladderwall.figures.ultrasound import overlay_figure
from bladderwall.mri.enhancement import measure_enhancement
from bladderwall.mri.records import Tracking
from bladderwall.results.records import Edit
from bladderwall.results.store import Store
from bladderwall.scale import Scale
from bladderwall.scans import Box, Region
from bladderwall.simulation.files import save_ultrasound
from bladderwall.tables import build_tables, built_once
from bladderwall.ultrasound.timeseries import tally_regions


def tally_of(bwt_mm, *, step_s=0.5, frozen=()):
    times_s = [step_s and index * step_s for index in range(len(bwt_mm))]
    flags = [("repeated_frame",) * (index in frozen) for index in range(len(bwt_mm))]
    return tally_regions(frame(bwt_mm=mm, index=k, time_s=times_s[k], flags=flags[k]) for k, mm in enumerate(bwt_mm))[0]


def test_a_clip_chart_gives_no_lumen_area_where_only_the_front_wall_shows():
    tally = tally_of([2, 3])
    tally.flags["front_wall_only"] = None
    assert clip_chart([tally]).panels[0].label.startswith("Area in view")


def test_a_clip_chart_holds_its_curves_and_leaves_frozen_frames_out():
    chart = clip_chart([tally_of([2, 2, 2, 9, 3], frozen={3})])
    area, wall, strain = (panel.lines[0].y for panel in chart.panels)
    np.testing.assert_allclose(wall, [2, 2, 2, np.nan, 3])
    assert (area[0], strain[-1]) == pytest.approx((np.pi * 4 * 3, 50), rel=0.01)
    assert (chart.x_label, clip_chart([tally_of([2, 3], step_s=None)]).x_label) == ("Time (s)", "Frame")


@pytest.mark.parametrize(("amplitude_mm", "note"), [(0.2, "amplitude 0.20 mm at 3.0 cycles"), (0, "no rhythm with")])
def test_micromotion_gets_numbers_only_where_it_is_present(amplitude_mm, note):
    noise = np.random.default_rng(0).normal(0, 0.01, 180)
    [said] = clip_chart([tally_of(3 + noise + amplitude_mm * np.sin(np.arange(180) * np.pi / 20))]).notes
    assert note in said


def test_a_sketch_draws_values_in_their_places_and_nothing_in_a_gap():
    y = np.repeat([1, np.nan, 3], 20)
    picture = sketch(Chart("", (Panel("", (Line("", np.arange(60.0), y),), 1),)), 400, 300).picture
    rows, columns = np.nonzero((picture == list(bytes.fromhex(COLOURS[0][1:])[::-1])).all(axis=2))
    assert not ((columns > 175) & (columns < 270)).any()
    assert rows[columns < 175].min() > 200 and rows[columns > 270].max() < 70


@given(st.lists(st.floats(-1e6, 1e6) | st.just(np.nan), min_size=1, max_size=30), st.floats(0, 1e4))
def test_any_curve_lies_within_its_axis_and_can_be_sketched(values, step):
    y = np.array(values)
    panel = Panel("", (Line("", round(step, 3) * np.arange(len(y)), y),), 0.5)
    if np.isfinite(y).any():
        assert panel.limits[0] < np.nanmin(y) <= np.nanmax(y) < panel.limits[1]
    assert sketch(Chart("", (panel,)), 300, 200).picture.min() < 255


def test_what_measuring_draws_does_not_load_matplotlib():
    modules = "bladderwall.figures.clip, bladderwall.figures.filling"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'matplotlib' not in sys.modules"], check=True)


@pytest.mark.parametrize("scale", [Scale(0.4, 0.6), None])
def test_an_overlay_for_print_has_a_true_scale_bar_or_none(scale):
    measured = frame() if scale else replace(frame(), wall=None, area_mm2=None)
    axes = overlay_figure([(screen(), Region(Box(0, 0, 560, 440), scale), measured)]).axes[0]
    if scale is None:
        assert not axes.lines and "scale not known" in axes.get_title()
        return
    (left, right, bottom, top), (rows, columns) = axes.images[0].get_extent(), axes.images[0].get_array().shape
    assert ((right - left) / columns, (bottom - top) / rows) == pytest.approx((0.4, 0.6))
    assert axes.texts[-1].get_text() == f"{np.ptp(axes.lines[-1].get_xdata()):g} mm"
    assert top > 32 * 0.6, "the banner is shown"


def test_thickness_is_set_against_filling_for_each_probe(tmp_path):
    with Store(tmp_path, create=True) as results:
        add_scan(results, "a.png", frame(bwt_mm=2), subject="p1", filling_ml=400)
        assert save_filling_plot(results, built_once(results)) is None
        for name, bwt_mm in (("b", 3), ("c", 4), ("d", 9)):
            last = add_scan(results, f"{name}.png", frame(bwt_mm=bwt_mm), subject="p1", filling_ml=100)
        for view in ("transverse", "sagittal"):
            add_scan(results, f"{view}.png", frame(bwt_mm=5), subject="p2", stage="full", view=view)
        results.edit(last, Edit("ann", "reject", verdict="rejected", reason="Duplicate"))
        tables = build_tables(results)
        steps = filling_steps(tables["regions"].rows(), tables["volumes"].rows())
        figure = filling_figure(steps, results.subject_codes())
        assert save_filling_plot(results, built_once(results)) == results.folder / "filling.png"
    stated, measured = (path.vertices for path in figure.axes[0].collections[0].get_paths())
    np.testing.assert_allclose(stated, [(100, 3.5), (400, 2)])
    np.testing.assert_allclose(measured, [(np.pi / 6 * 8 * 8 * 6, 5)], rtol=0.01)
    assert [text.get_text() for text in figure.legends[0].texts] == ["5 MHz", "filling from two views"]


@pytest.fixture(scope="module")
def tracked():
    simulated = mri_study()
    confidence = np.ones(simulated.labels.shape[:2], np.float32)
    return simulated.series, measure_enhancement(simulated.series, Tracking(simulated.labels, confidence, "auto", {}))


def test_a_montage_is_the_same_however_the_file_stores_its_axes(tracked):
    series, study = tracked
    turned = replace(
        series, voxels=series.voxels.swapaxes(2, 3)[..., ::-1], affine=series.affine[:, [1, 0, 2, 3]] * (-1, 1, 1, 1)
    )
    labels = study.tracking.labels.swapaxes(2, 3)[..., ::-1]
    first = montage_plate(series, study)
    second = montage_plate(turned, replace(study, tracking=replace(study.tracking, labels=labels)))
    assert np.array_equal(first.strips[0].picture, second.strips[0].picture)
    assert "head is at the top, and right on the left" in first.caption[0]


def test_a_montage_shows_the_most_doubtful_slice(tracked):
    series, study = tracked
    confidence, top = study.tracking.confidence.copy(), np.flatnonzero(study.tracking.labels[1].any(axis=(1, 2)))[0]
    confidence[1, top] = 0.1
    axes = plate_figure(
        montage_plate(series, replace(study, tracking=replace(study.tracking, confidence=confidence)))
    ).axes[0]
    assert f"slice {top + 1}" in [label.get_text() for label in axes.get_yticklabels()]
    assert [text.get_text() for text in axes.texts].count("check") == 1


def test_the_curves_and_the_map_hold_the_study(tracked):
    series, study = tracked
    corrected, uncorrected = dict(stored_figures(study))["curves"].axes[0].lines
    np.testing.assert_array_equal(corrected.get_ydata(), study.enhancement("wall"))
    np.testing.assert_array_equal(uncorrected.get_ydata(), study.curve("wall").uncorrected_percent)
    picture, peak = map_plate(study).strips[0].picture, study.enhancement("wall").argmax()
    colours = wall_scale(study, "enhancement").paint(study.wall_map.enhancement_percent[peak])
    assert np.array_equal(picture[len(picture) // 2 - 5, 5], colours[3, 0, :3])
    titles = [strip.title.partition(" at ")[0] for strip in colour_plate(series, study).strips]
    assert titles == ["Signal gained since the baseline", "Corrected enhancement (%)", "Wall thickness (mm)"]


def test_one_untimed_slice_with_nothing_tracked_still_gets_a_montage(tracked):
    series = replace(tracked[0], voxels=tracked[0].voxels[:1, 7:8], times_s=None)
    nothing = Tracking(np.zeros(series.voxels.shape, np.uint8), np.full((1, 1), np.nan, np.float32), "auto", {})
    pictures = study_pictures(series, measure_enhancement(series, nothing))
    assert {name: data[:4] for name, data in pictures.items()} == {"montage.png": b"\x89PNG"}


def test_a_video_plays_at_the_rate_of_its_clip_with_the_outline_and_without_the_banner(tmp_path, capfd):
    (scans := tmp_path / "scans").mkdir()
    save_ultrasound(scans / "a.dcm", [replace(views()[0], pixels=pixels) for pixels in screens(3)], frame_time_s=0.25)
    run_here([scans], tmp_path / "out")
    with Store(tmp_path / "out") as results:
        [path] = save_videos(results).glob("*.webm")
    assert path.name == "F0001.webm" and b"webm" in path.read_bytes()[:64] and capfd.readouterr().err == ""
    video = cv2.VideoCapture(str(path))
    assert (video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)) == (3, pytest.approx(4))
    scan = video.read()[1][:512, :-320].astype(int)
    assert (scan[..., 0] - scan[..., 2] > 40).sum() > 200
    assert scan[:40, :100].max() < 30
