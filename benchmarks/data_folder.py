"""The folder of data that `--data` names, and how its sets are read. README.md gives its layout."""

import argparse
import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import nibabel
import numpy as np

import bladderwall as bw
from bladderwall.reading.start import read_start

OUTLINED = ("clinic", "handheld", "clip-frames", "mixed")
"""The real ultrasound sets with outlines that no shipped model learned from."""


@dataclass(frozen=True)
class Data:
    folder: Path | None = None

    @classmethod
    def named(cls, text):
        if not Path(text).is_dir():
            raise argparse.ArgumentTypeError(f"{text} is not a folder")
        return cls(Path(text).resolve())

    def find(self, name):
        """The folder of a set, such as `mri/t2`. Where it is absent, this says so and gives None."""
        if self.folder and (self.folder / name).is_dir():
            return self.folder / name
        reason = f"it is not in {self.folder}" if self.folder else "no --data was given"
        print(f"Left out: the figures from {name}, since {reason}.", flush=True)
        return None

    def pictures(self, name):
        """The cases of an ultrasound set, or none."""
        folder = self.find(f"ultrasound/{name}")
        return [Picture(folder, row) for row in rows_of(folder / "cases.csv")] if folder else []

    def outlined(self):
        """Each outlined set that is present, without the outlines that are partly a guess."""
        sets = {name: [each for each in self.pictures(name) if each.is_sure] for name in OUTLINED}
        return {name: pictures for name, pictures in sets.items() if pictures}

    def studies(self, name):
        """The cases of an MRI set, or none."""
        folder = self.find(f"mri/{name}")
        return [Study(case) for case in sorted(folder.iterdir()) if case.is_dir()] if folder else []


def data_parser(description):
    """A parser that takes `--data`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Data.named, default=Data(), metavar="FOLDER", help="see benchmarks/README.md")
    return parser


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, skipinitialspace=True))


class Picture:
    """One row of an ultrasound set's cases.csv: a still or a clip, with its labels."""

    def __init__(self, folder, row):
        self.row, self.path = row, folder / "images" / row["file"]
        self.mask_path = folder / "masks" / f"{self.path.stem}.png"
        self.is_bladder, self.is_sure = row.get("organ") == "bladder", row.get("grade") != "B"

    def number(self, column):
        """None where the cell is blank or the column absent."""
        return float(text) if (text := self.row.get(column)) else None

    def grey(self):
        return cv2.imread(str(self.path), cv2.IMREAD_GRAYSCALE)

    def lumen(self):
        """Its reference outline as a mask, which is empty for another organ."""
        if not self.is_bladder:
            return np.zeros(self.grey().shape, bool)
        return cv2.imread(str(self.mask_path), cv2.IMREAD_GRAYSCALE) > 127

    def clip(self):
        """The file as `measure` reads it, with the table's scale."""
        clip, size_mm = bw.read(self.path), self.number("mm_per_pixel")
        return clip.with_scale(bw.Scale(size_mm, size_mm)) if size_mm else clip

    def measure(self, **options):
        """Each of its frames and views, or none if the picture is refused."""
        try:
            return list(bw.measure(self.clip(), **options))
        except bw.ScanError as error:
            print(f"{self.path.name} is refused: {error}")
            return []


@dataclass(frozen=True)
class Study:
    """One folder of an MRI set."""

    folder: Path

    @cached_property
    def series(self):
        return bw.read(next(self.folder.glob("series*")))

    @cached_property
    def start(self):
        """The outer edge on one slice of the first time point."""
        [outline] = read_start(self.folder / "start.nii.gz", self.series)
        return outline

    def labels(self, *names):
        """The first of these NIfTI files that it has, as (time points, slices, rows, columns) like a series."""
        path = next(path for name in names if (path := self.folder / f"{name}.nii.gz").exists())
        return np.asarray(nibabel.load(path).dataobj).T.reshape(self.series.voxels.shape)
