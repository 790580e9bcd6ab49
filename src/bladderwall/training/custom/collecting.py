"""Every case that masks, a table or a review hold for one kind of model, checked before anything is trained."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bladderwall.annotations.catalogue import Catalogue, open_catalogue
from bladderwall.annotations.masks import labels_held, read_lumen, read_study_labels, shows_outer_edge
from bladderwall.batch.plan import Options, Request
from bladderwall.contours.outlines import to_mask
from bladderwall.errors import ScanError, UsageError
from bladderwall.mri import paper
from bladderwall.pipeline.ultrasound import prepare, read_clip
from bladderwall.reading.files import read
from bladderwall.reading.inputs import Input
from bladderwall.results.folder import is_results_folder
from bladderwall.results.records import Given, Layout, Outcome, Scan
from bladderwall.results.sources import describe, given_series, open_series
from bladderwall.results.store import Store
from bladderwall.scale import Scale
from bladderwall.training.custom.cases import Case, check_subjects, masked_scans, picture_case, pictures
from bladderwall.training.custom.request import ModelKind, TrainingData
from bladderwall.training.custom.walls import Front, read_walls
from bladderwall.training.examples import Example, WallLabel
from bladderwall.ultrasound.records import FrameMeasurement
from bladderwall.ultrasound.upright import Upright
from bladderwall.vocabulary import CLEARING_ACTIONS, Action, Flag, Kind, Notify

_TO_DO = {
    "lumen": "correct outlines or accept stills",
    "wall": "place calipers on the front wall or accept stills",
    "edge_picker": "correct slices after the first time point or accept studies",
}

Vouched = tuple[FrameMeasurement, WallLabel | None, bool]
"""A measurement that a reader stands by, its wall if that is asked for, and whether the reader made it."""


def collect_cases(source: TrainingData, kind: ModelKind, notify: Notify) -> list[Case[object]]:
    with listed(source, "mri" if kind is ModelKind.EDGE_PICKER else "ultrasound", notify) as catalogue:
        try:
            cases = list(_cases(catalogue, source, kind))
        except ScanError as error:
            raise UsageError(str(error)) from error
    if not cases:
        if source.masks:
            raise UsageError(f"{source.readings or source.masks} holds no labels that the {kind} model can learn from")
        raise UsageError(f"{source.folder} holds nothing to learn from: {_TO_DO[kind.role]} in `bladderwall review`")
    check_subjects(cases, file_per_subject=source.file_per_subject)
    return cases


def _cases(catalogue: Catalogue, source: TrainingData, kind: ModelKind) -> Iterator[Case[object]]:
    results = catalogue.folders[0]
    if kind is ModelKind.EDGE_PICKER:
        return masked_studies(catalogue, source) if source.masks else reviewed_studies(results)
    if not source.masks:
        return reviewed_pictures(results, walls=kind is ModelKind.WALL)
    return read_walls(catalogue, source) if kind is ModelKind.WALL else masked_pictures(catalogue, source)


@contextmanager
def listed(source: TrainingData, kind: Kind, notify: Notify) -> Iterator[Catalogue]:
    """A plain folder is listed in a passing results folder, so that names and scales mean what they do in `measure`."""
    if is_results_folder(source.folder):
        with open_catalogue([source.folder]) as catalogue:
            yield catalogue
        return
    options = Options(kind=kind, manifest=source.manifest, mm_per_pixel=source.mm_per_pixel)
    with TemporaryDirectory() as folder, Store(folder, create=True) as results:
        request = Request.check([source.folder], folder, options, notify)
        scans = [
            _scan(found, request.given(found, Given(), None), results.folder)
            for found in request.inputs
            if found.kind in (kind, None)
            and not (source.masks and found.path.resolve().is_relative_to(source.masks.resolve()))
        ]
        if not any(scan.automatic.layout or scan.automatic.status == "failed" for scan in scans):
            raise UsageError(f"{source.folder} holds no {'MRI studies' if kind == 'mri' else 'ultrasound scans'}")
        with results.changing():
            for scan in scans:
                results.save(scan)
        yield Catalogue([results])


def _scan(found: Input, given: Given, home: Path) -> Scan:
    scan = Scan(0, found.name, found.kind, describe(found, home), given)
    try:
        outcome = Outcome(layout=_layout(found, given))
    except ScanError as error:
        outcome = Outcome.of_error(error)
    return replace(scan, automatic=outcome)


def _layout(found: Input, given: Given) -> Layout:
    if found.kind != "mri":
        return prepare(read_clip(found), given).layout
    return Layout.of_series(given_series(read(found, series=given.series), given))


def masked_pictures(catalogue: Catalogue, source: TrainingData) -> Iterator[Case[Example]]:
    for scan, masks in masked_scans(catalogue, source, "ultrasound"):
        for frame, pixels in pictures(catalogue.folders[0], scan, masks):
            path = masks[frame]
            lumen = read_lumen(path, scan, source.legend) if path else np.zeros(pixels.shape, np.bool_)
            yield from (picture_case(scan, frame, region, pixels, lumen) for region in range(len(scan.regions)))


def masked_studies(catalogue: Catalogue, source: TrainingData) -> Iterator[Case[paper.Examples]]:
    for scan, masks in masked_scans(catalogue, source, "mri"):
        assert scan.outcome.layout and masks[0]
        labels = read_study_labels(masks[0], scan.outcome.layout, source.legend)
        if not shows_outer_edge(labels_held(labels)):
            raise UsageError(
                f"{masks[0]} outlines only the lumen or the wall, and the edge picker learns the wall's outer edge"
            )
        examples = paper.examples(open_series(catalogue.folders[0], scan), labels)
        if not len(examples.right):
            raise UsageError(f"{masks[0]} must outline some slice at two time points in a row: give a 4D mask")
        yield Case(scan, examples, informative=not examples.right.all())


def reviewed_pictures(results: Store, *, walls: bool) -> Iterator[Case[Example]]:
    """Corrected frames and accepted stills. Accepting a clip does not vouch for each of its frames."""
    for scan in _scans(results, "ultrasound"):
        frames: dict[int, list[Vouched]] = defaultdict(list)
        for vouched in _vouched(results, scan, walls=walls):
            frames[vouched[0].frame].append(vouched)
        for frame, pixels in pictures(results, scan, frames):
            for measured, wall, made in frames[frame]:
                outline = measured.outline
                lumen = np.zeros(pixels.shape, np.bool_) if outline is None else to_mask(outline, *pixels.shape)
                yield replace(picture_case(scan, frame, measured.region, pixels, lumen, wall), uncorrected=not made)


def reviewed_studies(results: Store) -> Iterator[Case[paper.Examples]]:
    """The slices that a reader outlined after the first time point, and every slice of an accepted study."""
    for scan in _scans(results, "mri"):
        tracked, accepted = results.tracked(scan), scan.accepted
        if tracked and tracked.study and (accepted or scan.corrected):
            drawn = sorted({(outline.time_point, outline.slice) for outline in tracked.outlines})
            series, labels = open_series(results, scan), tracked.study.tracking.labels
            examples = paper.examples(series, labels, None if accepted else drawn)
            if len(examples.right):
                yield Case(scan, examples, informative=not examples.right.all(), uncorrected=not scan.corrected)


def _scans(results: Store, kind: Kind) -> list[Scan]:
    scans = (scan for scan in results.scans() if scan.kind == kind and scan.edits and not scan.rejected)
    return sorted(scans, key=lambda scan: scan.file)


def _vouched(results: Store, scan: Scan, *, walls: bool) -> Iterator[Vouched]:
    actions = defaultdict(list)
    for edit in scan.edits:
        for frame, region, _ in edit.frames:
            actions[frame, region].append(edit.action)
    accepted, layout = scan.accepted, scan.outcome.layout
    still = [(0, region) for region in range(len(scan.regions))] if layout and layout.frame_count == 1 else []
    own = Action.CALIPERS if walls else Action.OUTLINE
    for frame, region in sorted({*actions, *still}):
        said = [action for action in actions[frame, region] if action == own or action in CLEARING_ACTIONS]
        made = said[-1:] == [own] if walls else bool(said)
        if not (made or accepted) or not (measured := results.frame(scan, frame, region)):
            continue
        if Flag.LEFT_OUT in measured.flags or Flag.REPEATED_FRAME in measured.flags:
            continue
        if not walls:
            yield measured, None, made
        elif layout and (made or measured.wall):
            view = scan.regions[region].at(frame)
            upright = Upright(view.probe, layout.width, layout.height)
            if label := _wall_label(upright.measurement(measured), upright.region(view).scale):
                yield measured, label, made


def _wall_label(measured: FrameMeasurement, scale: Scale | None) -> WallLabel | None:
    if measured.outline is None or scale is None:
        return None
    front, read = Front.of(measured.outline, scale), measured.wall.sites if measured.wall else ()
    sites = [site for site in read if site and front.holds(site.wall)]
    # Calipers on the back wall say nothing of the front one.
    return front.label(sites) if sites or not measured.wall else None
