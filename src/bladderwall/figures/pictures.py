"""Each scan's pictures in the results folder, drawn from the values that count."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from bladderwall.errors import ScanError
from bladderwall.figures.overlay import PictureHW3, draw_overlay, encode_overlay
from bladderwall.reading.files import frame_at
from bladderwall.results.current import pictures_differ
from bladderwall.results.folder import write_bytes
from bladderwall.results.records import Scan, view_of
from bladderwall.results.sources import open_clip, open_series
from bladderwall.results.store import Store
from bladderwall.scans import Clip, GreyHW
from bladderwall.ultrasound.records import FrameMeasurement
from bladderwall.ultrasound.scan_area import ScanArea
from bladderwall.ultrasound.timeseries import Tally
from bladderwall.ultrasound.volume import View, Volume, measure_dual_screen


def clip_pictures(
    clip: Clip,
    tallies: Sequence[Tally],
    view: str,
    first_areas: Sequence[ScanArea | None] = (),
    best_pixels: Mapping[int, GreyHW | None] | None = None,
) -> dict[str, bytes]:
    """The overlay of each region's best frame and, for a clip with a bladder, its curves.

    Measuring has the last two at hand for each region, which saves finding them again.
    """
    shown = [tally.best for tally in tallies if tally.best]
    if not shown:
        return {}
    view = view or _unstated_view(clip, shown)
    overlays = []
    for each in shown:
        area = first_areas[each.region] if first_areas and each.frame == 0 else None
        overlays.append(_overlay(clip, each, view, area, best_pixels[each.region] if best_pixels else None))
    pictures = {"jpg": encode_overlay(overlays)}
    if clip.frame_count > 1 and any(tally.merit for tally in tallies):
        from bladderwall.figures.clip import clip_curves_png

        pictures["curves.png"] = clip_curves_png(tallies)
    return pictures


def frame_overlay(clip: Clip, measured: FrameMeasurement, view: str = "") -> bytes:
    """One measurement on its picture, as a JPEG file."""
    return encode_overlay([_overlay(clip, measured, view)])


def _overlay(
    clip: Clip, measured: FrameMeasurement, view: str, area: ScanArea | None = None, pixels: GreyHW | None = None
) -> PictureHW3:
    pixels = frame_at(clip, measured.frame) if pixels is None else pixels
    region = clip.regions[measured.region].at(measured.frame)
    view = view_of(view, measured.region, len(clip.regions))
    return draw_overlay(pixels, region, measured, view=view, pixel_aspect=clip.pixel_aspect, area=area)


def _unstated_view(clip: Clip, shown: Sequence[FrameMeasurement]) -> str:
    """A dual-screen picture that gives a volume has its width drawn in the first half."""
    placed = [(each, clip.regions[each.region].at(each.frame)) for each in shown]
    views = [View(m.outline, region.scale, m.flags, region.probe) for m, region in placed if m.outline is not None]
    paired = len(views) == len(shown) == 2 and isinstance(measure_dual_screen(views[0], views[1]), Volume)
    return "transverse" if paired else ""


def save_pictures(results: Store, scan: Scan, pictures: Mapping[str, bytes]) -> None:
    """Write these pictures of a scan, and remove any others."""
    results.remove_pictures(scan)
    for ending, picture in pictures.items():
        write_bytes(results.picture_path(scan, ending), picture)


def redraw(results: Store, scan: Scan) -> None:
    """Draw a scan's pictures afresh. If its input has gone, they are removed, since they no longer say what counts."""
    pictures: Mapping[str, bytes] = {}
    with suppress(ScanError):
        if study := results.study(scan):
            from bladderwall.figures.mri import study_pictures

            pictures = study_pictures(open_series(results, scan), study)
        elif scan.kind == "ultrasound":
            pictures = clip_pictures(open_clip(results, scan), results.tallies(scan), scan.labels.view)
    with results.locked():
        if results.scan(scan.id, replaced_too=True).revision == scan.revision:
            save_pictures(results, scan, pictures)


def lacks_pictures(results: Store, scan: Scan) -> bool:
    if not scan.measured:
        return False
    return not results.picture_path(scan, "montage.png" if scan.kind == "mri" else "jpg").exists()


def follow_edit(results: Store, before: Scan, after: Scan) -> Scan:
    """`after`, with new pictures if the edit made the store remove them."""
    return with_overlay(results, after) if not after.reading and pictures_differ(before, after) else after


def with_overlay(results: Store, scan: Scan) -> Scan:
    """MRI pictures take too long to draw between two edits, and are left to `refresh`."""
    if scan.kind == "ultrasound" and lacks_pictures(results, scan):
        redraw(results, scan)
    return scan
