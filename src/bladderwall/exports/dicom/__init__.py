"""DICOM segmentations and measurement reports, which carry the patient's identity so as to file with their source."""

import stat
import warnings
from pathlib import Path

from pydicom import Dataset

from bladderwall.errors import UsageError
from bladderwall.exports.destination import Destination, export_scans, scans_to_export, short_enough
from bladderwall.exports.dicom.report import mri_report, ultrasound_report
from bladderwall.exports.dicom.segmentation import mri_segmentations, ultrasound_segmentation
from bladderwall.exports.dicom.sources import mri_sources, read_source
from bladderwall.reading.dicom.mri import read_exam
from bladderwall.reading.failures import blaming
from bladderwall.results.folder import explained
from bladderwall.results.records import Scan
from bladderwall.results.sources import locate
from bladderwall.results.store import Store
from bladderwall.vocabulary import Notify


def export_dicom(results: Store, destination: Path | None, notify: Notify | None = None) -> Path:
    """Write SEG and SR files for each scan that came as DICOM, shows a bladder and was not rejected."""
    if destination is None or destination.resolve().is_relative_to(results.folder.resolve()):
        raise UsageError("DICOM files carry the patient's identity: name a folder outside the results with -o DIR")
    scans = results.scans()
    counting, chosen = sum(scan.counts for scan in scans), len(scans_to_export(scans, "dicom"))
    if notify and chosen < counting:
        notify(f"Left out, since they did not come as DICOM: {counting - chosen} of {counting} scans")
    with explained(destination):
        destination.mkdir(0o700, parents=True, exist_ok=True)
        open_to_all = destination.stat().st_mode & stat.S_IXOTH  # a folder that was made for a group stays so

    def write(folder: Destination, scan: Scan) -> None:
        for ending, dataset in dicom_objects(results, scan).items():
            with folder.writing(f"{short_enough(scan.file)}.{ending}.dcm") as path:
                path.touch(0o600 if open_to_all else 0o666)
                dataset.save_as(path, enforce_file_format=True)

    return export_scans(results, "dicom", destination, write, notify)


def dicom_objects(results: Store, scan: Scan) -> dict[str, Dataset]:
    """A scan's segmentations and then its report, each by the ending of its file's name."""
    # highdicom would print each patient's name that is a single word, as coded names are.
    warnings.filterwarnings("ignore", message=r"The string .* is unlikely to represent")
    found, study = locate(results, scan), results.study(scan)
    with blaming(scan.file):
        if study:
            sources = mri_sources(read_exam(found.files).grid(scan.given.series))
            segmentations = mri_segmentations(scan, sources, study.tracking.labels)
            named = {f"seg-{time_point:03d}": each for time_point, each in segmentations.items()}
            return named | {"sr": mri_report(scan, sources, study, segmentations)}
        source = read_source(found.path)
        frames = [frame for frame in results.frames(scan) if frame.outline is not None]
        return {"seg": ultrasound_segmentation(scan, source, frames), "sr": ultrasound_report(scan, source, frames)}
