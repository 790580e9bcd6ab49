"""The pictures of an MRI study: its outlines, its maps on the anatomy and over the wall, and its curves."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from bladderwall.figures.charts import COLOURS, Chart, Floats, Line, Panel, sketch
from bladderwall.figures.colours import LEAST_PERCENT, colour_scale, wall_scale
from bladderwall.figures.plates import PictureRGB, Plate, Strip, sketch_plate
from bladderwall.figures.tiles import NO_DIRECTIONS, Tiles, including, slice_label, spread_times, time_label
from bladderwall.mri.maps import map_kinds, voxel_map
from bladderwall.mri.records import GROWTH, GROWTH_REGION, LOW_CONFIDENCE, MUSCLE_REGION, REGIONS, Study
from bladderwall.mri.statistics import peak_time_point
from bladderwall.scans import Series
from bladderwall.vocabulary import Flag

SCREEN_PX = 1080
"""The width of a plate's pictures on a screen."""
_MOST_TIMES, _MOST_SLICES, _SLICES_IN_ROW = 8, 3, 5
_PANEL_PX = 590, 200
_LEAST_DELTA_R1_PER_S = 0.2
_NOT_MEASURED = (154, 154, 154)
_WITHHELD = {
    Flag.WALL_CHANGES: "No corrected enhancement: the outlined wall changes its volume.",
    Flag.WALL_UNRESOLVED: "No corrected enhancement where the wall is too thin or too faint to read.",
}


def study_pictures(series: Series, study: Study) -> dict[str, bytes]:
    """Each picture as a PNG, by the ending of its name."""
    pictures = {"montage.png": plate_png(montage_plate(series, study))}
    if study.tracking.labels.any():
        pictures |= {"colour.png": plate_png(colour_plate(series, study)), "map.png": plate_png(map_plate(study))}
        pictures |= {"curves.png": _png(_sketch_curves(study))} if study.is_dynamic else {}
    return pictures


def plate_png(plate: Plate) -> bytes:
    return _png(sketch_plate(plate, least_width=SCREEN_PX))


def montage_plate(series: Series, study: Study, width_px: int = SCREEN_PX) -> Plate:
    """Outlines on some slices at some time points, always including the most doubtful."""
    times, slices = (
        spread_times(study, _MOST_TIMES),
        _spread_slices(study, _MOST_SLICES if study.is_dynamic else _SLICES_IN_ROW),
    )
    if doubtful := study.tracking.doubtful_slices:
        time, index = min(doubtful, key=lambda at: study.tracking.confidence[at])
        times, slices = including(times, time), including(slices, index)
    grid = [[(time, index) for time in times] for index in slices]
    columns, rows = [time_label(study, time) for time in times], [slice_label(index) for index in slices]
    if not study.is_dynamic:
        grid, columns, rows = [[(0, index) for index in slices]], rows, []
    tiles = Tiles(series, study, width_px // max(len(columns), _SLICES_IN_ROW))
    corners = {at: (x * tiles.width, y * tiles.height) for y, row in enumerate(grid) for x, at in enumerate(row)}
    strip = replace(
        _tiled(tiles, [[tiles.anatomy(*at) for at in row] for row in grid], columns, rows),
        outlines=[each for at, corner in corners.items() for each in tiles.outlines(*at, corner)],
        notes=[
            (x + 6, y + 5, "check") for at, (x, y) in corners.items() if study.tracking.confidence[at] < LOW_CONFIDENCE
        ],
    )
    return Plate(
        [strip], [f"{tiles.key if study.tracking.labels.any() else 'No bladder was found.'} {tiles.directions}"]
    )


def colour_plate(series: Series, study: Study, width_px: int = SCREEN_PX) -> Plate:
    """Each of the study's maps on the same slices."""
    time, slices = shown_time_point(study), _spread_slices(study, _SLICES_IN_ROW)
    tiles = Tiles(series, study, width_px // _SLICES_IN_ROW)
    strips: list[Strip] = []
    when = f" at {time_label(study, time)}" if study.is_dynamic else ""
    for kind in map_kinds(study):
        scale, values = colour_scale(series, study, kind), voxel_map(series, study, kind, time)
        row = [tiles.anatomy(time, index, scale.paint(values[index])) for index in slices]
        strip = _tiled(tiles, [row], [] if strips else [slice_label(index) for index in slices], [])
        strips.append(replace(strip, title=scale.heading + when, colours=scale))
    moving = " Whatever has moved also shows as gain." if study.is_dynamic else ""
    return Plate(strips, [tiles.directions + moving, *_why_unmeasured(study, [time])])


def map_plate(study: Study, width_px: int = SCREEN_PX) -> Plate:
    """The wall cut open along its back and laid flat, as seen from in front. Every patch has the same solid angle."""
    time, found = shown_time_point(study), study.wall_map
    if study.is_dynamic or found.thickness_mm is None:
        values, scale = found.enhancement_percent[time], wall_scale(study, "enhancement")
        title = f"{scale.heading} over the wall at {time_label(study, time)}"
    else:
        values, scale = found.thickness_mm[time], wall_scale(study, "thickness")
        title = f"{scale.heading} by direction from the bladder's centre"
    width, height = width_px * 3 // 4, width_px // 4
    patches = np.where(np.isnan(values)[..., None], _NOT_MEASURED, scale.paint(values)[..., :3])[::-1]
    sides = zip(np.linspace(0, width, 5), ("posterior", "right", "anterior", "left", "posterior"), strict=True)
    levels = [(height / 12, "dome"), (height / 2, "middle"), (height * 11 / 12, "base")]
    is_oriented = Flag.ORIENTATION_UNKNOWN not in study.flags
    strip = Strip(
        np.asarray(cv2.resize(patches.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST), np.uint8),
        title,
        list(sides) if is_oriented else [],
        levels if is_oriented else [],
        colours=scale,
    )
    caption = ["Grey is not measured.", *_why_unmeasured(study, [time])] if np.isnan(values).any() else []
    return Plate([strip], caption if is_oriented else [*caption, NO_DIRECTIONS])


def _why_unmeasured(study: Study, times: Sequence[int]) -> list[str]:
    """A line to go under a picture, if the wall's corrected enhancement was withheld at any of `times`."""
    wall = study.curve("wall")
    withheld = np.isnan(wall.enhancement_percent) & np.isfinite(wall.uncorrected_percent)
    return [line for flag, line in _WITHHELD.items() if flag in study.flags and withheld[list(times)].any()][:1]


def shown_time_point(study: Study) -> int:
    """That of the wall's peak, or the last if it has none."""
    peak = peak_time_point(study.enhancement("wall"), study.baseline[-1])
    return len(study.tracking.labels) - 1 if peak is None or Flag.NO_ENHANCEMENT in study.curve("wall").flags else peak


def curves_chart(study: Study) -> Chart:
    """Enhancement of each region, ΔR1 where it is known, volume and thickness."""
    wall, lumen = study.curve("wall"), study.curve("lumen")
    x = np.arange(1.0, len(wall.signal) + 1) if study.times_s is None else np.array(study.times_s) / 60
    corrected = _measured(study, wall.enhancement_percent)
    label = "corrected, +/- one voxel" if np.isfinite(corrected).any() else "corrected: not measured"
    whole = (
        Line(label, x, corrected, margin=wall.sensitivity_points),
        Line("uncorrected", x, wall.uncorrected_percent, COLOURS[-1], "dashed"),
    )
    halves = _lines(study, x, {name: study.enhancement(name) for name in REGIONS[2:]})
    panels = [Panel("Wall enhancement (%)", whole, LEAST_PERCENT), Panel("Halves (%)", halves, LEAST_PERCENT)]
    compared = {"wall": "wall"} | _further_regions(study)
    if len(compared) > 1:
        lines = _lines(study, x, {label: study.enhancement(name) for name, label in compared.items()})
        panels.append(Panel("Enhancement (%)", lines, LEAST_PERCENT, always_keyed=True))
    rises = {label: study.curve(name).delta_r1_per_s for name, label in compared.items()}
    if known := {label: rise for label, rise in rises.items() if rise is not None}:
        panels.append(Panel("Rise in R1 (1/s)", _lines(study, x, known), _LEAST_DELTA_R1_PER_S, always_keyed=True))
    largest_ml = float(np.nan_to_num(lumen.volume_ml).max())
    panels += [
        Panel("Lumen enhancement (%)", (Line("lumen", x, lumen.enhancement_percent),), LEAST_PERCENT),
        Panel("Lumen volume (ml)", (Line("lumen", x, lumen.volume_ml),), least_span=max(0.1, largest_ml / 5)),
        Panel("Wall thickness (mm)", (Line("wall", x, wall.thickness_mm),), least_span=1),
    ]
    baseline = [time_label(study, time) for time in study.baseline]
    notes = [f"Baseline: {', '.join(baseline) if len(baseline) <= _MOST_TIMES else f'{baseline[0]} to {baseline[-1]}'}"]
    notes += _why_unmeasured(study, range(len(x)))
    if flags := (*study.flags, *wall.flags):
        notes.append(f"Flags: {', '.join(flags).replace('_', ' ')}")
    return Chart("Time point" if study.times_s is None else "Time (min)", tuple(panels), tuple(notes))


def _further_regions(study: Study) -> dict[str, str]:
    """What stands for each in a picture, which may be passed on and so shows no name that a reader typed."""
    names = [name for name in study.curves if name not in REGIONS][: len(COLOURS) - 1]
    typed = [name for name in names if name not in (GROWTH_REGION, MUSCLE_REGION)]
    shown = (name for name in names if np.isfinite(study.enhancement(name)).any())
    return {name: f"drawn {typed.index(name) + 1}" if name in typed else name for name in shown}


def _measured(study: Study, values: Floats) -> Floats:
    """Nothing, if only the baseline has a value: that is zero by definition."""
    return values if np.isfinite(np.delete(values, study.baseline)).any() else np.full_like(values, np.nan)


def _lines(study: Study, x: Floats, curves: dict[str, Floats]) -> tuple[Line, ...]:
    curves = {label: _measured(study, values) for label, values in curves.items()}
    known = {label: values for label, values in curves.items() if np.isfinite(values).any()} or curves
    return tuple(
        Line(label, x, values, COLOURS[index % len(COLOURS)], "dashed" if index % 2 else "solid")
        for index, (label, values) in enumerate(curves.items())
        if label in known
    )


def _sketch_curves(study: Study) -> PictureRGB:
    """In two columns, with the notes below both."""
    chart, (width, height) = curves_chart(study), _PANEL_PX
    columns = chart.panels[: len(chart.panels) // 2], chart.panels[len(chart.panels) // 2 :]
    sides = [sketch(Chart(chart.x_label, panels), width, height * len(columns[1])).picture for panels in columns]
    return sketch_plate(Plate([Strip(np.hstack(sides)[..., ::-1])], chart.notes))


def _tiled(tiles: Tiles, grid: Sequence[Sequence[PictureRGB]], columns: Sequence[str], rows: Sequence[str]) -> Strip:
    picture = np.vstack([np.hstack(row) for row in grid])
    picture[tiles.height :: tiles.height] = picture[:, tiles.width :: tiles.width] = 255
    return Strip(
        picture,
        columns=[((place + 0.5) * tiles.width, label) for place, label in enumerate(columns)],
        rows=[((place + 0.5) * tiles.height, label) for place, label in enumerate(rows)],
        bar=tiles.bar,
    )


def _spread_slices(study: Study, count: int) -> list[int]:
    """Evenly over the bladder, the nearest giving way to the one with the most of any growth."""
    labels = study.tracking.labels
    filled = np.flatnonzero(labels.any(axis=(0, 2, 3))) if labels.any() else np.arange(labels.shape[1])
    slices = np.unique(filled[(np.arange(1, count + 1) * len(filled)) // (count + 1)]).tolist()
    if GROWTH_REGION not in study.curves:
        return list(slices)
    return including(slices, int(np.count_nonzero(labels == GROWTH, axis=(0, 2, 3)).argmax()))


def _png(picture: PictureRGB) -> bytes:
    return cv2.imencode(".png", picture)[1].tobytes()
