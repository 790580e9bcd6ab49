"""Pressure traces as machines export them, joined to scans, and the mechanics worked by hand."""

from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_results import add_scan, frame
from results_folders import run_here, save_picture

import bladderwall as bw
from bladderwall.review.ultrasound_views import detail
from bladderwall.urodynamics.joining import keep_trace
from bladderwall.urodynamics.mechanics import compliance_ml_per_cmh2o
from bladderwall.urodynamics.trace import Trace, read_trace


def read(tmp_path, text):
    (tmp_path / "trace.csv").write_text(text, "utf-8")
    return read_trace(tmp_path / "trace.csv")[0]


@pytest.mark.parametrize(
    "text",
    [
        "Time (s),Pves (cmH2O),Pabd (cmH2O)\n0,30,20\n1.5,40,20\n",
        "Cystometry\n\nZeit;Pves;Pabd\ns;cmH₂O;cmH₂O\n0,000;30,000;20,000\n1,500;40,000;20,000\n",
        "time_ms\tP ves [kPa]\tP abd [kPa]\n0\t2.942\t1.9613\n1500\t3.9227\t1.9613\n",
        "Time,Pves,Pabd\n,mmHg,mmHg\n10:15:00,22.067,14.711\n10:15:01.5,29.422,14.711\n",
        "Time (s);Pves (cmH2O);Pabd (cmH2O)\n0,0;30,0;20,0\n1,5;40,0;20,0\n",
        "Time,Pdet\n2024-03-01 12:59:59 PM,10\n2024-03-01 01:00:00.5 PM,20\n",
        "Time,Pdet\n14 Mar 2024 13:05:00,10\n14 Mar 2024 13:05:01.5,20\n",
        "Time (min),Pdet cmH2O\n0,10\n0.025,20\n",
    ],
)
def test_each_layout_and_unit_gives_the_same_pressure(tmp_path, text):
    found = read(tmp_path, text).at("pdet_cmh2o", np.array([-0.1, 0, 0.75, 1.6]))
    np.testing.assert_allclose(found, [np.nan, 10, 15, np.nan], atol=0.01)


def test_a_workbook_and_its_events_are_read(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Time", "Pdet", "Event"], [0, 5], [1, 60, "Cough"]):
        book.active.append(row)
    book.save(tmp_path / "trace.xlsx")
    assert read_trace(tmp_path / "trace.xlsx")[0].events == ((1, "Cough"),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Time,Pves (psi)\n0,1\n1,2\n", "psi"),
        ("Time,Pves\n0,1\n2,2\n1,3\n", "line 4.*backwards"),
        ("Time,Flow\n0,1\n1,2\n", "one of pves"),
        ("Pressures in mmHg\nTime,Pves\n0,1\n1,2\n", "mentions mmHg"),
        ("Time,Pves (mmHg),Pabd\n0,1,1\n1,2,2\n", '"Pabd" has no unit'),
        ("Time (hh:mm),Pves\n10:00,1\n10:01,2\n", "hh:mm"),
        ("Time,Pves\n45365.50,1\n45365.51,2\n", "under a second"),
        ("Time;Vinf\n0;1,000\n1;2,000\n", "could be"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, text, cause):
    with pytest.raises(bw.UsageError, match=cause):
        read(tmp_path, text)


def test_nothing_is_made_up_across_a_gap():
    times_s = np.r_[0:10:0.5, 40:50:0.5]
    found = Trace(times_s, {"pves_cmh2o": times_s}).at("pves_cmh2o", np.array([5.2, 9.5, 20, 40]))
    np.testing.assert_allclose(found, [5.2, 9.5, np.nan, 40])


def filling(compliance=20.0):
    """One millilitre a second from 20 s to 320 s, and then a void."""
    times_s = np.arange(0, 400.0)
    infused_ml = (times_s - 20).clip(0, 300)
    pdet = infused_ml / compliance + 60 * (times_s > 340)
    return Trace(
        times_s, {"infused_ml": infused_ml, "pdet_cmh2o": pdet, "pves_cmh2o": pdet + 20}, ((100.0, "Zelda coughs"),)
    )


@given(st.floats(2, 200))
def test_compliance_is_that_of_the_filling_alone(compliance):
    assert compliance_ml_per_cmh2o(filling(compliance)) == pytest.approx(compliance)


def test_drift_during_the_void_changes_no_compliance_and_two_fills_give_none():
    once = filling()
    drifting = once.channels | {"infused_ml": once.channels["infused_ml"] + (once.times_s > 380) * 2}
    assert compliance_ml_per_cmh2o(replace(once, channels=drifting)) == pytest.approx(20)
    twice = {name: np.r_[curve, curve + 300 * (name == "infused_ml")] for name, curve in once.channels.items()}
    assert compliance_ml_per_cmh2o(Trace(np.arange(800.0), twice)) is None


@given(st.floats(10, 200), st.floats(2, 60), st.floats(15, 60))
def test_a_last_contraction_gives_no_compliance_even_if_the_filling_outdoes_it(compliance, by_cmh2o, lasting_s):
    trace, cmh2o = filling(compliance), 0.2 * 300 / compliance + by_cmh2o
    pdet = trace.channels["pdet_cmh2o"] + cmh2o * (trace.times_s > 314 - lasting_s)
    assert compliance_ml_per_cmh2o(replace(trace, channels=trace.channels | {"pdet_cmh2o": pdet})) is None


@given(st.floats(5, 80), st.floats(0.1, 3))
def test_a_wall_that_stiffens_as_it_fills_keeps_its_compliance_through_a_cough(rise_cmh2o, curvature):
    trace = filling()
    pdet = rise_cmh2o * np.expm1(curvature * trace.channels["infused_ml"] / 300) / np.expm1(curvature)
    pdet[310] += 60
    found = compliance_ml_per_cmh2o(replace(trace, channels=trace.channels | {"pdet_cmh2o": pdet}))
    assert found == pytest.approx(300 / rise_cmh2o, rel=0.1)


def test_a_flat_pressure_gives_no_compliance():
    assert compliance_ml_per_cmh2o(filling(1e4)) is None


@pytest.fixture
def results(tmp_path):
    with bw.Results(tmp_path, create=True) as opened:
        keep_trace(opened, "abc", filling())
        yield opened


def traced(results, scan, **given):
    return results.save(replace(scan, given=replace(scan.given, trace="abc", **given)))


def test_stills_join_by_their_clocks_and_give_the_mechanics(results):
    for name, size_mm, given_ in (("a", 40, {"trace_offset_s": 50, "clock_s": 1000}), ("b", 80, {"clock_s": 1170})):
        traced(
            results,
            add_scan(results, name, frame(size_mm, size_mm, 160 / size_mm), view="sagittal", subject="P1"),
            **given_,
        )
    traced(results, add_scan(results, "c"))
    _, late = results.table("urodynamics")
    tension_n = 30 * 98.0665 * np.pi * 0.04**2
    assert (late["trace_time_s"], late["infused_ml"], late["pves_cmh2o"]) == (220, 200, 30)
    assert late["tension_n"] == pytest.approx(tension_n, rel=0.002)
    assert late["stress_kpa"] == pytest.approx(tension_n / (np.pi * (0.042**2 - 0.04**2)) / 1000, rel=0.002)
    assert late["perimeter_strain_percent"] == pytest.approx(100, abs=0.1)
    [visit] = results.table("visits")
    assert [visit[name] for name in ("compliance_ml_per_cmh2o", "filling_ml", "bwt_mm")] == pytest.approx([20, 200, 2])
    assert results.table("files")[2]["flags"] == "trace_not_aligned"
    assert "trace_not_aligned" in detail(results, results.scans()[2])["regions"][0]["flags"]
    assert "Zelda" not in (bw.report(results).figures / "F0001-trace.svg").read_text("utf-8")
    assert (results.folder / "traces/F0001.png").exists()


def test_a_visit_says_when_its_filling_gives_no_compliance(results):
    keep_trace(results, "abc", filling(1e4))
    traced(results, add_scan(results, "a", subject="P1"), trace_offset_s=50)
    assert [(row["compliance_ml_per_cmh2o"], row["flags"]) for row in results.table("visits")] == [
        (None, "no_compliance")
    ]


def clip(sizes_mm):
    return [frame(size, 60, index=k, time_s=k / 2) for k, size in enumerate(sizes_mm)]


def test_a_reader_s_offset_overrules_and_frames_outside_get_no_pressure(results):
    scan = traced(results, add_scan(results, "clip", *clip([80] * 4)), trace_offset_s=50)
    scan = bw.align_trace(results, scan, 398.5, reader="Ann")
    assert [row["infused_ml"] for row in results.table("frames")] == [300, 300, None, None]
    scan = bw.align_trace(results, scan, 9999, reader="Ann")
    assert results.table("files")[0]["flags"] == "outside_trace"
    bw.undo(results, bw.undo(results, scan))
    assert [row["infused_ml"] for row in results.table("frames")] == [30, 30.5, 31, 31.5]


@pytest.mark.parametrize(("sizes_mm", "moved"), [(np.linspace(60, 90, 60), False), ([80] * 4 + [60] * 4, True)])
def test_there_is_no_strain_where_the_probe_moves(results, sizes_mm, moved):
    traced(results, add_scan(results, "clip", *clip(sizes_mm)), trace_offset_s=48)
    assert ("probe_moved" in results.table("regions")[0]["flags"]) == moved
    assert {row["strain_percent"] is None for row in results.table("frames")} == {moved}
    assert {row["perimeter_strain_percent"] is None for row in results.table("urodynamics")} == {moved}


def test_a_run_names_the_scans_that_get_no_pressure_from_their_trace(tmp_path):
    for variant, name in enumerate("abc"):
        save_picture(tmp_path / "scans" / f"{name}.png", variant)
    (tmp_path / "t.csv").write_text("Time,Pves\n0,20\n60,30\n")
    (manifest := tmp_path / "m.csv").write_text("file,trace,trace_offset_s\na,t.csv,0\nb,t.csv,\nc,t.csv,99\n")
    run_here([tmp_path / "scans"], tmp_path / "out", (lines := []).append, manifest=manifest)
    assert [line for line in lines if "no pressure" in line] == [
        f"b.png: {bw.Flag.TRACE_NOT_ALIGNED.in_full}",
        f"c.png: {bw.Flag.OUTSIDE_TRACE.in_full}",
    ]


def test_review_looks_through_the_folder_once_at_most_and_only_for_a_scan_with_no_offset(results, monkeypatch):
    halves = frame(), frame(region=1)
    placed = traced(results, add_scan(results, "a", *halves), trace_offset_s=50, clock_s=1000)
    by_clock = traced(results, add_scan(results, "b", *halves), clock_s=9000)
    passes, scans = [], results.scans
    monkeypatch.setattr(results, "scans", lambda: passes.append(1) or scans())
    assert ([region["flags"] for region in detail(results, placed)["regions"]], passes) == ([(), ()], [])
    assert [region["flags"] for region in detail(results, by_clock)["regions"]] == [("outside_trace",)] * 2
    assert passes == [1]
