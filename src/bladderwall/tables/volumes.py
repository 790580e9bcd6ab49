"""volumes.csv: transverse and sagittal views are paired by their labels or by sharing a screen, never by guessing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import TypeAlias

from bladderwall.cohort.model import stage_of
from bladderwall.results.store import Store
from bladderwall.tables.cells import agreed_cells, counts, joined
from bladderwall.tables.spreadsheet import Row
from bladderwall.tables.ultrasound import RegionSummary, is_untouched, views_disagree
from bladderwall.ultrasound.volume import (
    Formula,
    NoVolume,
    View,
    Volume,
    estimated_weight_g,
    measure_dual_screen,
    measure_volume,
)
from bladderwall.vocabulary import Flag

COLUMNS = (
    *("subject", "visit", "stage", "group", "filling_ml", "width_mm", "length_mm", "depth_mm", "volume_ml", "formula"),
    *("bwt_mm", "weight_g", "flags", "message", "counts", "auto_volume_ml", "unreviewed"),
    *("transverse_file", "transverse_code", "sagittal_file", "sagittal_code"),
)
Regions: TypeAlias = Sequence[RegionSummary]
_VIEWS = ("transverse", "sagittal")
_NO_BLADDER = NoVolume(Flag.NO_BLADDER, "a volume needs a bladder in both views")


def rows(results: Store, summaries: Regions, formula: Formula) -> list[Row]:
    return [_row(results, transverse, sagittal, formula) for transverse, sagittal in _candidates(summaries)]


def _candidates(summaries: Regions) -> Iterator[tuple[Regions, Regions]]:
    """The transverse and the sagittal views that belong together."""
    screens: dict[int, list[RegionSummary]] = defaultdict(list)
    occasions: dict[tuple[str, str, str], list[RegionSummary]] = defaultdict(list)
    for each in summaries:
        scan, labels = each.scan, each.scan.labels
        if scan.rejected:
            continue
        if len(scan.regions) == 2:
            screens[scan.id].append(each)
        elif labels.subject and scan.view(each.region):
            # Fillings pair by their millilitres, whatever they are called.
            stage = "" if stage_of(scan).kind == "filling" else labels.stage
            occasions[labels.subject, labels.visit, stage].append(each)
    for first, second in screens.values():
        if "no_bladder" not in (first.status, second.status):
            yield ([second], [first]) if first.scan.view(0) == "sagittal" else ([first], [second])
    for views in occasions.values():
        for step in _by_filling(views):
            transverse, sagittal = ([each for each in step if each.scan.labels.view == view] for view in _VIEWS)
            if transverse and sagittal:
                yield _preferred(transverse), _preferred(sagittal)


def _by_filling(views: Regions) -> list[Regions]:
    """Views at different stated fillings, as when voiding in steps, are of different volumes."""
    fillings_ml = sorted({ml for each in views if (ml := each.scan.labels.filling_ml) is not None})
    if len(fillings_ml) < 2:
        return [views]
    return [[each for each in views if each.scan.labels.filling_ml == ml] for ml in fillings_ml]


def _preferred(views: Regions) -> Regions:
    """Among repeats of one view, those that show a whole bladder, and among them any that a reader accepted."""
    shown = [each for each in views if each.status == "ok"]
    shown = shown or sorted(views, key=lambda each: each.status != "doubtful")[:1]
    shown = [each for each in shown if Flag.FRONT_WALL_ONLY not in each.flags] or shown[:1]
    return [each for each in shown if each.scan.accepted] or shown


def _row(results: Store, transverse: Regions, sagittal: Regions, formula: Formula) -> Row:
    scans = list({each.scan.id: each.scan for each in (*transverse, *sagittal)}.values())
    row = agreed_cells(scans) | {name: getattr(scans[0].labels, name) for name in ("subject", "visit", "stage")}
    row |= {"formula": formula.name, "unreviewed": sum(scan.verdict == "unreviewed" for scan in scans)}
    if len(transverse) > 1 or len(sagittal) > 1:
        found = f"{len(transverse)} transverse and {len(sagittal)} sagittal scans share these labels"
        way_out = "accept one of each in review, or give each pair its own stage"
        return row | {"flags": Flag.SEVERAL_VIEWS, "message": f"{found}: {way_out}", "counts": "none"}

    pair = transverse[0], sagittal[0]
    for view, each in zip(_VIEWS, pair, strict=True):
        row |= {f"{view}_file": each.scan.file, f"{view}_code": each.scan.code}
    volume = _volume(results, pair, formula, automatic=False)
    automatic = volume if all(map(is_untouched, scans)) else _volume(results, pair, formula, automatic=True)
    row["auto_volume_ml"] = automatic.volume_ml if isinstance(automatic, Volume) else None
    kinds = {counts(scan, corrected=scan.corrected) for scan in scans}
    row["counts"] = next(kind for kind in ("corrected", "automatic", "accepted") if kind in kinds)
    if any(each.status == "doubtful" for each in pair):
        return row | {"flags": Flag.DOUBTFUL, "message": Flag.DOUBTFUL.sentence, "counts": "none"}
    if isinstance(volume, NoVolume):
        return row | {"flags": volume.flag, "message": volume.message}
    row |= {f"{name}_mm": getattr(volume, name).length_mm for name in ("width", "length", "depth")}
    if walls_mm := [bwt_mm for each in pair if (bwt_mm := each.median("bwt_mm")) is not None]:
        row |= {"bwt_mm": fmean(walls_mm), "weight_g": estimated_weight_g(volume.volume_ml, fmean(walls_mm))}
    flags = (*volume.flags, *((Flag.VIEWS_DISAGREE,) if views_disagree(pair) else ()))
    return row | {"volume_ml": volume.volume_ml, "flags": joined(flags)}


def _volume(results: Store, pair: Regions, formula: Formula, *, automatic: bool) -> Volume | NoVolume:
    views = []
    for each in pair:
        best, layout = each.best, (each.scan.automatic if automatic else each.scan.outcome).layout
        if automatic:
            index = each.automatic.best_frame if each.automatic else None
            best = None if index is None else results.frame(each.scan, index, each.region, automatic=True)
        if best is None or layout is None or (best := best.vouched()).outline is None:
            return _NO_BLADDER
        region = layout.regions[each.region].at(best.frame)
        views.append(View(best.outline, region.scale, best.flags, region.probe))
    measure = measure_volume if pair[0].scan.labels.view else measure_dual_screen
    return measure(views[0], views[1], formula)
