"""Files to scans: `read` hands each format to its own module, imported only when needed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from bladderwall.errors import NotAScanError, ScanError, UsageError
from bladderwall.reading.failures import blaming
from bladderwall.reading.formats import identify
from bladderwall.reading.inputs import Input, find_inputs
from bladderwall.reading.volumes import holds_mask, read_volumes
from bladderwall.scans import Clip, Frame, GreyHW, Series
from bladderwall.vocabulary import Cause


def read(source: Input | Path | str, *, series: str | int | None = None) -> Clip | Series:
    """Read an ultrasound still or clip, or an MRI study from its file or folder.

    Args:
        source: A file, or the folder or zip of one MRI study.
        series: Which of an exam's several MRI series, by the number that `info` gives it.

    Example:
        >>> bw.read("scans/clip.dcm").frame_count
    """
    found = source if isinstance(source, Input) else _only_input(Path(source).expanduser())
    if found is not source:
        check_has_series([found], series)
    with blaming(found.name):
        match identify(found.path) if found.format == "other" else found.format:
            case "ultrasound_dicom":
                from bladderwall.reading.dicom.ultrasound import read_ultrasound_dicom

                return _guarded(read_ultrasound_dicom(found.path, found.name))
            case "picture":
                from bladderwall.reading.pictures import read_picture

                return _guarded(read_picture(found.path, found.name))
            case "video":
                from bladderwall.reading.video import read_video

                return _guarded(read_video(found.path, found.name))
            case "plus":
                from bladderwall.reading.plus import read_plus

                return _guarded(read_plus(found.path, found.name))
            case "mri_dicom":
                from bladderwall.reading.dicom.mri import read_mri_dicom

                return read_mri_dicom(found.files, found.name, None if series is None else str(series))
            case _:
                return read_volumes(found.files, found.name)


def check_has_series(inputs: Sequence[Input], series: str | int | None) -> None:
    """Only a DICOM exam can hold more than one."""
    if series is not None and str(series) != "1" and not any(each.format == "mri_dicom" for each in inputs):
        raise UsageError(f"there is no series {series!r}: only a DICOM exam has several, so name the file you want")


def frame_at(clip: Clip, index: int) -> GreyHW:
    """One picture of a clip."""
    if not 0 <= index < clip.frame_count:
        raise UsageError(f"{clip.name} has no frame {index}: its frames run from 0 to {clip.frame_count - 1}")
    return next(islice(clip.frames(), index, None)).decode()


def _only_input(path: Path) -> Input:
    inputs = find_inputs([path])
    scans = [source for source in inputs if source.kind] if len(inputs) > 1 or path.is_dir() else inputs
    if len(scans) > 1:
        scans = [source for source in scans if not holds_mask(source.path)]
    if not scans:
        raise NotAScanError(f"{path.name} holds no scan")
    if len(scans) > 1:
        names = ", ".join(source.name for source in scans[:5])
        raise UsageError(f"{path.name} holds {len(scans)} scans, among them {names}: name one of them")
    return scans[0]


def _guarded(clip: Clip) -> Clip:
    """The same clip, raising only errors that name it while it streams."""

    def checked(frame: Frame) -> Frame:
        def decode() -> GreyHW:
            with blaming(clip.name):
                pixels = frame.decode()
                if pixels.shape != (clip.height, clip.width):
                    raise ScanError(f"changes its picture size at frame {frame.index}: split it there", Cause.DAMAGED)
                return pixels

        return Frame(frame.index, frame.time_s, decode)

    def frames() -> Iterator[Frame]:
        with blaming(clip.name):
            yield from map(checked, clip.frames())

    return replace(clip, frames=frames)
