"""files.csv: a row for each input, with what became of it and how its result was made."""

import math
from collections.abc import Iterator, Sequence

from bladderwall.errors import with_advice
from bladderwall.labels import LABELS
from bladderwall.reading.ordering import natural_key
from bladderwall.results.records import Scan
from bladderwall.results.sent import outdated_in_pacs
from bladderwall.results.store import Store
from bladderwall.tables.cells import REVIEW, joined, scan_cells
from bladderwall.tables.spreadsheet import Row
from bladderwall.tables.ultrasound import SUMMARY_COLUMNS, RegionSummary
from bladderwall.vocabulary import MEASURED, Flag

COLUMNS = (
    *("file", "code", "kind", "status", "message", "regions", "region", *SUMMARY_COLUMNS, *REVIEW),
    *("method", "models", "software", "sha256", "overlay", *LABELS),
)


def order(scan: Scan) -> tuple[object, str]:
    return natural_key(scan.file), scan.file


def rows(results: Store, scans: Sequence[Scan], summaries: Sequence[RegionSummary]) -> Iterator[Row]:
    shown: dict[int, RegionSummary] = {}
    for region in summaries:
        other = shown.get(region.scan.id)
        if other is None or MEASURED.index(region.status) < MEASURED.index(other.status):
            shown[region.scan.id] = region
    set_aside = {scan.source.path for scan in results.replaced_scans() if scan.edits}
    in_pacs = outdated_in_pacs(results, scans)
    for scan in scans:
        outcome, row = scan.outcome, scan_cells(scan)
        row |= {"kind": scan.kind, "status": scan.status, "sha256": scan.source.sha256}
        message = with_advice(scan.automatic.message, scan.automatic.advice)
        flags = outcome.flags
        if scan.kind == "mri" and scan.corrected:  # a correction may have raised or taken back any of them
            flags = study.flags if (study := results.study(scan)) else ()
        row["message"] = message if (scan.status, flags) == (outcome.status, outcome.flags) else ""
        if each := shown.get(scan.id):
            flags = each.flags
            row |= each.cells | {"regions": len(scan.regions), "view": scan.labels.view}
            row["overlay"] = f"overlays/{results.picture_path(scan).name}"
        elif outcome.layout:
            row |= {"frames": outcome.layout.frame_count, "quality": outcome.quality}
            if affine := outcome.layout.affine:
                x_mm, y_mm, _ = (math.hypot(*axis) for axis in list(zip(*affine, strict=True))[:3])
                row |= {"mm_per_pixel_x": x_mm, "mm_per_pixel_y": y_mm, "scale_source": "affine"}
            if scan.status in ("ok", "doubtful"):
                row["overlay"] = f"overlays/{results.picture_path(scan, 'montage.png').name}"
        if made := outcome.provenance:
            models = " ".join(f"{role}:{version}" for role, version in made.models.items())
            row |= {"method": made.method, "models": models, "software": made.software}
        notes = {
            Flag.DOUBTFUL: bool(scan.doubtful_regions) or scan.status == "doubtful",
            Flag.INPUT_MISSING: scan.source.missing,
            Flag.INPUT_CHANGED: scan.source.path in set_aside,
            Flag.CHANGED_SINCE_ACCEPTED: _changed_since_accepted(scan),
            Flag.OUTDATED_IN_PACS: scan.file in in_pacs,
        }
        row["flags"] = joined([*flags, *(flag for flag in notes if notes[flag])])
        yield row


def _changed_since_accepted(scan: Scan) -> bool:
    seen, newest = ((each.provenance, each.layout and each.layout.regions) for each in (scan.seen, scan.automatic))
    return seen != newest
