"""What the options and the manifest of a batch say of each MRI study."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bladderwall.cohort.manifest import ManifestRow
from bladderwall.errors import UsageError
from bladderwall.reading.inputs import Input
from bladderwall.reading.sequences import sidecars_of
from bladderwall.reading.volumes import holds_mask
from bladderwall.results.records import Given
from bladderwall.results.sources import content_hash


def with_study_settings(given: Given, found: Input, row: ManifestRow | None, said: Given) -> Given:
    """From its manifest row first, then the options, then what was said before."""
    row = row or ManifestRow("", 0)
    start, start_sha256 = _hashed(row.start or said.start, given.start, given.start_sha256)
    t1_map, t1_sha256 = _hashed(row.t1_map or said.t1_map, given.t1_map, given.acquisition.t1_map_sha256 or "")
    acquisition = given.acquisition
    for each in (said, row):
        # A map that is named afresh puts aside stated values, which would otherwise overrule it.
        acquisition = each.acquisition.over(replace(acquisition, t1_s={}) if each.t1_map else acquisition)
    sidecars = [] if found.is_dicom else sidecars_of(found.files)
    return replace(
        given,
        start=start,
        start_sha256=start_sha256,
        series=(row.series or said.series or given.series) if found.is_dicom else given.series,
        times_s=row.times_s or said.times_s or given.times_s,
        baseline=row.baseline or said.baseline or given.baseline,
        acquisition=replace(acquisition, t1_map_sha256=t1_sha256 or None),
        t1_map=t1_map,
        sidecars_sha256=content_hash(sidecars) if sidecars else "",
    )


def _hashed(stated: Path | None, earlier: Path | None, earlier_sha256: str) -> tuple[Path | None, str]:
    """A file that has gone since it was used still stands, as what came of it is stored."""
    if (path := stated or earlier) is None:
        return None, ""
    path = path.resolve()
    return path, content_hash([path]) or (earlier_sha256 if path == earlier else "")


def check_one_study(inputs: Sequence[Input], rows: Mapping[str, ManifestRow], column: str) -> None:
    """For the option that stands for a manifest's `column`, whose file fits one study alone."""
    own = {name for name, row in rows.items() if getattr(row, column)}
    studies = [each for each in inputs if each.kind == "mri" and each.name not in own]
    if len(studies) > 1:
        studies = [each for each in studies if each.format == "mri_dicom" or not holds_mask(each.path)]
    if len(studies) > 1:
        names = ", ".join(each.name for each in studies[:5])
        raise UsageError(
            f"--{column.replace('_', '-')} fits one study, but there are {len(studies)} ({names}): "
            f"name one of them, or give each its own {column} in a manifest"
        )
