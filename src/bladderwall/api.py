"""What scripts call that joins several features: measuring and tracking with nothing written, and `Results`."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bladderwall.acquisition import Acquisition, StatedT1
from bladderwall.arguments import checked
from bladderwall.batch.workers import usable_cores
from bladderwall.errors import ScanError, UsageError
from bladderwall.figures.pictures import frame_overlay
from bladderwall.methods import Method, MethodName, ModelPaths
from bladderwall.mri.records import RegionOutline, Study
from bladderwall.reading.files import read
from bladderwall.reading.grey import to_grey
from bladderwall.reading.start import read_start
from bladderwall.reading.times import as_time_points, as_times
from bladderwall.refresh import refresh
from bladderwall.results.records import Given, Scan
from bladderwall.results.sources import given_series, open_clip, open_series
from bladderwall.results.store import Store
from bladderwall.scale import PixelSize, Size
from bladderwall.scans import Affine44, Clip, Series, SliceOutline
from bladderwall.tables import TablesAt, built_once
from bladderwall.tables.spreadsheet import Cell, Row
from bladderwall.ultrasound.records import FrameMeasurement
from bladderwall.ultrasound.ruler import Ruler
from bladderwall.ultrasound.timeseries import tally_regions
from bladderwall.ultrasound.volume import Formula, NoVolume, View, Volume, measure_dual_screen, measure_volume

if TYPE_CHECKING:
    from bladderwall.ultrasound.measuring import Measurer

Ultrasound: TypeAlias = Clip | Path | str | NDArray[np.uint8]
Start: TypeAlias = Path | str | NDArray[Any] | SliceOutline | Sequence[SliceOutline]


def measure(
    scan: Ultrasound,
    *,
    mm_per_pixel: Size | None = None,
    ruler_tick_mm: float | None = None,
    times_s: Sequence[float] | None = None,
    method: MethodName = "auto",
    models: ModelPaths = None,
    threads: int | None = None,
) -> Iterator[FrameMeasurement]:
    """Measure an ultrasound scan as it is read, and write nothing.

    Args:
        scan: A path, a `Clip`, or a `uint8` array: one picture or a stack of them, grey or RGB.
        mm_per_pixel: For a scan with no scale of its own. `Clip.with_scale` overrules a file's.
        ruler_tick_mm: Read the scale from the depth ruler, whose neighbouring ticks are this far apart.
        times_s: The times of an array's frames.
        method: `auto` or `paper`.
        models: A lumen or a wall model from `train`, or both.
        threads: How many cores to use. The default is all.

    Returns:
        A `FrameMeasurement` for each frame and region.

    Example:
        >>> for frame in bw.measure("scans/clip.dcm"):
        ...     print(frame.time_s, frame.bwt_mm, frame.flags)
    """
    measurer = _measurer(_as_clip(scan, times_s), mm_per_pixel, ruler_tick_mm, Method.of(method, models))
    frames = measurer.run(threads or usable_cores())
    return (each.pictured_by(lambda shown: _overlay(measurer.clip, shown)) for each in frames)


def volume(
    transverse: Ultrasound,
    sagittal: Ultrasound | None = None,
    *,
    formula: Formula | str | float = "ellipsoid",
    mm_per_pixel: Size | None = None,
    ruler_tick_mm: float | None = None,
    method: MethodName = "auto",
    models: ModelPaths = None,
) -> Volume:
    """Measure two views of one bladder, and give its volume. A `ScanError` says why there is none.

    Args:
        transverse: The transverse view, or a dual-screen picture with both. A clip gives its best frame.
        sagittal: The sagittal view.
        formula: `ellipsoid`, `area`, or a coefficient such as 0.72.
        mm_per_pixel: As for `measure`, as are `ruler_tick_mm`, `method` and `models`.

    Example:
        >>> bw.volume("scans/transverse.dcm", "scans/sagittal.dcm").volume_ml
    """
    formula, views = Formula.of(formula), []
    for scan in (transverse,) if sagittal is None else (transverse, sagittal):
        measurer = _measurer(_as_clip(scan, None), mm_per_pixel, ruler_tick_mm, Method.of(method, models))
        tallies, clip = tally_regions(measurer.run(usable_cores())), measurer.clip
        if len(clip.regions) != (2 if sagittal is None else 1):
            found = f"{clip.name} shows {len(clip.regions)} view{'s' if len(clip.regions) > 1 else ''}"
            raise UsageError(f"{found}: give two scans of one view each, or one dual-screen picture alone")
        for index, tally in tallies.items():
            if tally.is_doubtful or tally.best is None or tally.best.outline is None:
                raise ScanError(f"{clip.name} shows no bladder for sure, and a volume needs one in both views")
            region = clip.regions[index].at(tally.best.frame)
            views.append(View(tally.best.outline, region.scale, tally.best.flags, region.probe))
    result = (measure_dual_screen if sagittal is None else measure_volume)(views[0], views[1], formula)
    if isinstance(result, NoVolume):
        raise ScanError(result.message)
    return result


def find_rulers(scan: Ultrasound) -> tuple[Ruler | None, ...]:
    """Find the depth ruler of each view that has no scale. None where there is none for sure, or no need of one.

    Args:
        scan: As for `measure`.

    Example:
        >>> [ruler and ruler.step_px for ruler in bw.find_rulers("scans/picture.png")]
    """
    from bladderwall.pipeline.ultrasound import prepare

    return prepare(_as_clip(scan, None), Given()).rulers


def track(
    scan: Series | Path | str | NDArray[Any],
    *,
    start: Start | None = None,
    affine: Affine44 | None = None,
    times_s: Sequence[float] | str | None = None,
    baseline: Sequence[int] | int | None = None,
    regions: Sequence[RegionOutline] = (),
    t1_s: StatedT1 | None = None,
    t1_map: Path | str | None = None,
    relaxivity: float | None = None,
    pulse_sequence: str | None = None,
    tr_s: float | None = None,
    flip_deg: float | None = None,
    method: MethodName = "auto",
    model: Path | str | None = None,
) -> Study:
    """Follow the bladder through an MRI study and measure its enhancement, and write nothing.

    Args:
        scan: A path, a `Series`, or an array of (time points, slices, rows, columns).
        start: The bladder's outer edge on one slice or more: a file, a mask of the first time point, or a list of
            `SliceOutline` at any slices and times. With none, the bladder is searched for: see `tracking.status`.
        affine: For an array: from (column, row, slice) to RAS millimetres.
        times_s: Each time point's time, in place of the file's.
        baseline: The time points before contrast, counted from 0. The default is the first that has settled.
        regions: Growths, a reference `muscle`, and any other regions that are to get curves.
        t1_s: As for `Options`, as are `t1_map`, `relaxivity`, `pulse_sequence`, `tr_s` and `flip_deg`.
        method: `auto` or `paper`.
        model: One from `train`.

    Example:
        >>> study = bw.track("scans/mri.nii.gz", start="start.nii.gz", times_s=[0, 60, 120])
        >>> study.enhancement("anterior")
    """
    from bladderwall.mri.enhancement import measure_enhancement
    from bladderwall.mri.tracking import track_start

    if isinstance(scan, np.ndarray) != (affine is not None):
        raise UsageError("an array needs `affine`, from (column, row, slice) to RAS millimetres; a file has its own")
    if isinstance(scan, np.ndarray):
        scan = Series("array", scan.astype(np.float32), np.asarray(affine, np.float64))
    found = scan if isinstance(scan, Series | Clip) else read(scan)
    given = Given(
        times_s=None if times_s is None else as_times(times_s),
        acquisition=Acquisition.stated(
            pulse_sequence=pulse_sequence, tr_s=tr_s, flip_deg=flip_deg, t1_s=t1_s, relaxivity=relaxivity
        ),
        t1_map=Path(t1_map) if t1_map else None,
    )
    series, chosen = given_series(found, given), None if baseline is None else as_time_points(baseline)
    _, tracking = track_start(series, _as_outlines(start, series), regions=regions, method=Method.of(method, model))
    study = measure_enhancement(series, tracking, baseline=chosen, drawn=regions)
    return study.pictured_by(partial(_montage, series))


class Results(Store):
    """An open results folder. If it was corrected, its tables and pictures are brought up to date when it is closed.

    Args:
        folder: One that `measure`, `track` or `run_batch` made.
        create: Start an empty one if there is none.

    Example:
        >>> with bw.Results("results") as results:
        ...     visits = pandas.DataFrame(results.table("visits"))
    """

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        (self.close if error is None else super().close)()

    def close(self) -> None:
        """Close it, as the end of a `with` block does."""
        try:
            if self.was_changed:
                self.refresh()
        finally:
            super().close()

    def refresh(self) -> None:
        """Bring the tables and pictures in the folder up to date now."""
        refresh(self)
        self.was_changed = False

    scan = checked(Store.scan)
    scans = checked(Store.scans)

    @checked
    def table(self, name: str) -> list[Row]:
        """A table, such as `frames` or `visits`, as rows of plain numbers and text. None means not measured."""
        tables = self._tables_at(self.generation)
        if (table := tables.get(name.casefold().removesuffix(".csv"))) is None:
            raise UsageError(f"there is no table {name!r}: choose one of {', '.join(tables)}")
        return [{column: _plain(cell) for column, cell in row.items()} for row in table.rows()]

    @checked
    def frame(self, scan: Scan, frame: int, region: int = 0, *, automatic: bool = False) -> FrameMeasurement | None:
        """One of `frames`, or None if there is no such measurement."""
        measured = super().frame(scan, frame, region, automatic=automatic)
        return measured and self._pictured(scan, measured)

    @checked
    def frames(self, scan: Scan, *, automatic: bool = False) -> Iterator[FrameMeasurement]:
        """The measurements that count, or with `automatic` the newest run's own, read as you go through them."""
        return (self._pictured(scan, each) for each in super().frames(scan, automatic=automatic))

    @checked
    def study(self, scan: Scan, *, automatic: bool = False) -> Study | None:
        """The MRI result that counts, or with `automatic` the newest run's own."""
        study = super().study(scan, automatic=automatic)
        return study and study.pictured_by(lambda shown: _montage(open_series(self, scan), shown))

    @cached_property
    def _tables_at(self) -> TablesAt:
        return built_once(self)

    def _pictured(self, scan: Scan, measured: FrameMeasurement) -> FrameMeasurement:
        return measured.pictured_by(lambda shown: _overlay(open_clip(self, scan), shown, scan.labels.view))


def _measurer(clip: Clip, mm_per_pixel: Size | None, ruler_tick_mm: float | None, method: Method) -> "Measurer":
    from bladderwall.pipeline.ultrasound import prepare

    method.provenance("ultrasound")  # refuses a wrong model now, and not at the first frame
    ruler = None if ruler_tick_mm is None else next(filter(None, find_rulers(clip)), None)
    given = Given(
        option_size=None if mm_per_pixel is None else PixelSize.of(mm_per_pixel),
        ruler=ruler.confirm(ruler_tick_mm) if ruler and ruler_tick_mm is not None else None,
    )
    return prepare(clip, given).measurer(method)


def _as_clip(scan: Ultrasound, times_s: Sequence[float] | None) -> Clip:
    if isinstance(scan, np.ndarray):
        if scan.dtype == np.uint8 and scan.size and scan.ndim in (3, 4) and scan.shape[-1] == 3:
            scan = to_grey(scan) if scan.ndim == 3 else np.stack([to_grey(picture) for picture in scan])
        return Clip.from_array(scan, times_s=None if times_s is None else tuple(map(float, times_s)))
    if times_s is not None:
        raise UsageError("`times_s` is for arrays: a file has its own times")
    clip = scan if isinstance(scan, Clip | Series) else read(scan)
    if not isinstance(clip, Clip):
        raise UsageError(f"{clip.name} is an MRI study: use `track`")
    return clip


def _as_outlines(start: Start | None, series: Series) -> Sequence[SliceOutline]:
    if isinstance(start, Path | str):
        return read_start(Path(start), series)
    if start is None:
        return ()
    if isinstance(start, np.ndarray):
        if start.shape != series.voxels.shape[1:]:
            raise UsageError(f"the start mask has shape {start.shape}, and one time point {series.voxels.shape[1:]}")
        return [SliceOutline(0, index, mask > 0) for index, mask in enumerate(start) if mask.any()]
    return [start] if isinstance(start, SliceOutline) else start


def _overlay(clip: Clip, measured: FrameMeasurement, view: str = "") -> dict[str, bytes]:
    return {"image/jpeg": frame_overlay(clip, measured, view)}


def _montage(series: Series, study: Study) -> dict[str, bytes]:
    from bladderwall.figures.mri import montage_plate, plate_png

    return {"image/png": plate_png(montage_plate(series, study))}


def _plain(cell: Cell | np.generic) -> Cell:
    plain: Cell = cell.item() if isinstance(cell, np.generic) else str(cell) if isinstance(cell, str) else cell
    return plain
