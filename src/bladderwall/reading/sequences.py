"""Which kind of MRI sequence a header describes, and the BIDS sidecar that describes a NIfTI file's."""

import json
import math
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from bladderwall.acquisition import LONGEST_GRADIENT_ECHO_TR_S, Acquisition, PulseSequence
from bladderwall.errors import ScanError
from bladderwall.reading.storage import is_file, read_bytes, size_of
from bladderwall.vocabulary import Cause

SAME_TIMING = 0.04
"""Scanners adjust TR and TE a little from one series of a run to the next."""
_MOST_SIDECAR_BYTES = 2**20


def kind_of_sequence(terms: Collection[str], *, name: str, echoes: float | None) -> PulseSequence | None:
    """From DICOM's terms for the scanning sequence and its variant, the maker's name for it, and its echo train."""
    is_gradient, is_spin = "GR" in terms, "SE" in terms
    if not (is_gradient or is_spin or "IR" in terms or "EP" in terms):
        return None
    if is_gradient == is_spin or "EP" in terms or (is_spin and "IR" in terms):
        return "other"
    if is_spin:
        return "fast_spin_echo" if (echoes or 1) > 1 else "spin_echo"
    # Siemens marks its TurboFLASH as a plain spoiled sequence, but gives the time of a whole train as its TR.
    if "MP" in terms or "IR" in terms or name.lstrip("*").startswith("tfl"):
        return "prepared_gradient_echo"
    return "spoiled_gradient_echo" if "SP" in terms else "gradient_echo"


def positive(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 < value < math.inf else None


def sidecars_of(files: Sequence[Path]) -> list[Path]:
    """Those that lie beside some volume files, under the same names."""
    paths = (file.with_name(re.sub(r"\.(nii(\.gz)?|nrrd)$", "", file.name, flags=re.I) + ".json") for file in files)
    return list(filter(is_file, paths))


def read_sidecars(files: Sequence[Path]) -> Acquisition:
    """What the sidecars of one study's volumes say."""
    return next((_acquisition(_fields(path)) for path in sidecars_of(files)), Acquisition())


def are_one_sequence(files: Sequence[Path]) -> bool:
    """Whether sidecars show that all these volumes were taken alike. Where they show the opposite, that is an error."""
    sidecars = [_fields(path) for path in sidecars_of(files)]
    found = list(map(_acquisition, sidecars))
    if len(angles := sorted({round(each.flip_deg) for each in found if each.flip_deg})) > 1:
        raise ScanError(
            f"holds volumes at flip angles of {', '.join(map(str, angles))} degrees, which are not time points: "
            "move those for T1 elsewhere",
            Cause.INCOMPLETE,
            advice="--t1-map takes the map that `bw.fit_t1` makes of them",
        )
    timings = [[each.te_s for each in found if each.te_s], [each.tr_s for each in found if each.tr_s]]
    if len({each.pulse_sequence for each in found} - {None}) > 1 or not all(
        math.isclose(min(times), max(times), rel_tol=SAME_TIMING) for times in timings if times
    ):
        raise ScanError(
            "holds volumes of different sequences, as their sidecars show: give each sequence its own folder",
            Cause.INCOMPLETE,
        )
    # Dixon's water and fat have one timing, and differ only in their image type.
    return len(timings[0]) == len(files) and len({str(fields.get("ImageType")) for fields in sidecars}) == 1


def _fields(path: Path) -> dict[str, Any]:
    """A file of that name need not be a sidecar, and then says nothing."""
    try:
        fields = json.loads(read_bytes(path)) if size_of(path) <= _MOST_SIDECAR_BYTES else None
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def _acquisition(fields: dict[str, Any]) -> Acquisition:
    terms = set(re.findall(r"[A-Z]+", f"{fields.get('ScanningSequence', '')} {fields.get('SequenceVariant', '')}"))
    if fields.get("SpoilingState") is True:
        terms.add("SP")
    kind = kind_of_sequence(
        terms, name=str(fields.get("SequenceName", "")), echoes=positive(fields.get("EchoTrainLength"))
    )
    tr_s = positive(fields.get("RepetitionTimeExcitation")) or positive(fields.get("RepetitionTime"))
    if kind not in ("spin_echo", "fast_spin_echo", "other") and (tr_s or 0) > LONGEST_GRADIENT_ECHO_TR_S:
        tr_s = None  # in BIDS, RepetitionTime can be the time from one volume to the next
    te_s, flip_deg, field_t = (
        positive(fields.get(name)) for name in ("EchoTime", "FlipAngle", "MagneticFieldStrength")
    )
    return Acquisition(kind, tr_s, te_s, flip_deg, field_t)
