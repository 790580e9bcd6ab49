"""How a stored frame counts now: at its scan's present scale, and with its reader's verdict on a doubt."""

from dataclasses import replace

from bladderwall.results.database import Values
from bladderwall.results.records import Scan
from bladderwall.scale import Scale
from bladderwall.ultrasound.records import FrameMeasurement, rescaled
from bladderwall.vocabulary import best_status


def counting(measured: FrameMeasurement, scan: Scan) -> FrameMeasurement:
    """A frame of the automatic result that counts."""
    if (layout := scan.seen.layout) and scan.outcome is not scan.seen:
        measured = at_present_scale(measured, scan, layout.regions[measured.region].scale)
    return weighed(measured, scan)


def at_present_scale(measured: FrameMeasurement, scan: Scan, made_at: Scale | None) -> FrameMeasurement:
    now = scan.regions[measured.region]
    then = replace(now, scale=made_at)
    return rescaled(measured, then.at(measured.frame).scale, now.at(measured.frame).scale, now.probe)


def weighed(measured: FrameMeasurement, scan: Scan, *, automatic: bool = False) -> FrameMeasurement:
    """In a region that is doubtful as a whole no frame counts, until a reader accepts the scan."""
    if measured.region not in (scan.automatic if automatic else scan.outcome).doubtful_regions:
        return measured
    return measured.vouched() if scan.accepted and not automatic else measured.doubted()


def with_status_left(scan: Scan, values: Values) -> Scan:
    """Where a reader has only cleared frames, the others alone can tell whether the scan still shows a bladder."""
    cleared, layout = scan.corrected_bladders, scan.outcome.layout
    if not cleared or any(cleared.values()) or layout is None:
        return scan
    if scan.outcome.values is None and len(cleared) < layout.frame_count * len(layout.regions):
        return scan  # a blind reader has not seen them all
    others = values.frames(scan.outcome.values, without=cleared)
    return replace(scan, status_left=best_status(weighed(each, scan).status for each in others))
