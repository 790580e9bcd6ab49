"""A reader's outlines from a folder of masks. A value whose meaning is not sure is refused, never guessed."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bladderwall.annotations.catalogue import Catalogue
from bladderwall.annotations.raters import Item, Masks, Rater
from bladderwall.errors import ScanError, UsageError
from bladderwall.mri.records import GROWTH, LUMEN, WALL
from bladderwall.mri.shape import voxel_ml
from bladderwall.reading.failures import blaming
from bladderwall.reading.segments import MEANINGS, Meaning, Segment, words_of
from bladderwall.reading.start import read_labels, read_segments
from bladderwall.reading.storage import below, is_file, is_folder, open_file
from bladderwall.results.records import Layout, Scan
from bladderwall.scans import LabelsTZYX, MaskHW, Series

UNSPECIFIED = 4
"""Inside the bladder's outer edge, but not said to be lumen or wall."""
_CODES = {"background": 0, "lumen": LUMEN, "wall": WALL, "growth": GROWTH, "bladder": UNSPECIFIED}
_LARGEST_END = 2 / 3
"""Of a ball that five slices or more cut, the last has at most 0.64 of the area of the largest."""

_PICTURE = re.compile(r"\.(png|bmp|tiff?|gif|jpe?g)$", re.I)
_VOLUME = re.compile(r"(\.seg)?\.(nii(\.gz)?|nrrd)$", re.I)
_MASK_WORD = re.compile(r"[ _.-](mask|seg|segmentation|label|labels)$", re.I)


@dataclass(frozen=True)
class Legend:
    """Meanings that the user gave. Without them, only the conventions of `export --to masks` are understood."""

    meanings: Mapping[int, Meaning] | None = None
    segments: Mapping[tuple[str, ...], Meaning] = field(default_factory=dict)
    """By the words of a Slicer segment's name."""

    @classmethod
    def parse(cls, text: str | Mapping[int, str] | None) -> Self:
        """Read `1=lumen,2=wall,Segment_3=bladder`, or the same as a mapping."""
        if text is None:
            return cls()
        if isinstance(text, Mapping):
            text = ",".join(f"{value}={meaning}" for value, meaning in text.items())
        said: dict[tuple[str, ...], Meaning] = {}
        for part in re.split("[,;]", text):
            found = re.fullmatch(r"(.*\w.*)[=:]\s*(\w+)\s*", part)
            meaning = next((each for each in MEANINGS if found and each == found[2].casefold()), None)
            if not found or not meaning or said.setdefault(words_of(found[1]), meaning) != meaning:
                raise UsageError(
                    f"cannot use {part.strip()!r} in --labels: give each value or segment one of "
                    f"{', '.join(MEANINGS)}, as in 1=lumen,2=wall"
                )
        values = {int(words[0]): each for words, each in said.items() if len(words) == 1 and words[0].isdecimal()}
        return cls(values or None, {words: each for words, each in said.items() if not "".join(words).isdecimal()})

    def ultrasound_lumen(self, labels: NDArray[Any], name: str) -> MaskHW:
        """The lumen in an ultrasound mask, where it is 255 or 1 unless the user says otherwise."""
        usual = {255 if labels.max() > 1 else 1: "lumen"}
        codes = self._recode(labels, usual, name, "255=lumen")
        return np.asarray((codes == LUMEN) | (codes == UNSPECIFIED))

    def mri_labels(self, labels: NDArray[Any], name: str) -> NDArray[np.uint8]:
        """An MRI mask as `LUMEN`, `WALL`, `GROWTH` and `UNSPECIFIED`."""
        if self.meanings is None and len(values := np.unique(labels[labels != 0])) == 1:
            raise UsageError(
                f"{name} holds only the value {values[0]:g}: say what it outlines with --labels {values[0]:g}=bladder "
                f"(the outer edge) or --labels {values[0]:g}=lumen"
            )
        return self._recode(labels, {LUMEN: "lumen", WALL: "wall", GROWTH: "growth"}, name, "1=lumen,2=wall,4=bladder")

    def segment_labels(self, segments: Sequence[Segment], name: str) -> dict[Segment, int]:
        """Each segment's label, in the order of painting. The legend's values count only where a name says nothing."""
        values = [each.value for each in segments]
        meanings: dict[Segment, Meaning] = {}
        for each in segments:
            by_value = (self.meanings or {}).get(each.value) if values.count(each.value) == 1 else None
            if not (meaning := self.segments.get(each.words) or each.meaning or by_value):
                raise UsageError(
                    f"{name} has a segment named {each.name!r}: in 3D Slicer, name it lumen, wall, growth or bladder, "
                    f'or say what it is, as in --labels "{each.name}=wall" or "{each.name}=background"'
                )
            meanings[each] = meaning
        return {each: _CODES[meanings[each]] for each in sorted(segments, key=lambda s: MEANINGS.index(meanings[s]))}

    def _recode(self, labels: NDArray[Any], usual: Mapping[int, str], name: str, example: str) -> NDArray[np.uint8]:
        meanings = {0: "background", **(usual if self.meanings is None else self.meanings)}
        codes, known = np.zeros(labels.shape, np.uint8), np.zeros(labels.shape, np.bool_)
        for value, meaning in meanings.items():
            codes += (here := labels == value) * np.uint8(_CODES[meaning])
            known |= here
        if not known.all():
            unknown = np.unique(labels[~known])
            listed = ", ".join(f"{value:g}" for value in unknown[:6]) + " and more" * (len(unknown) > 6)
            way_out = f"say what every value means, as in --labels {example}"
            if len(unknown) > 4:
                way_out += ", or save it again without lossy compression or smoothing"
            raise UsageError(f"{name} holds the unknown label value {listed}: {way_out}")
        return codes


def labels_held(labels: NDArray[np.uint8]) -> set[int]:
    return {code for code in _CODES.values() if code and (labels == code).any()}


def mri_structures(labels: NDArray[np.uint8], held: Collection[int] = (LUMEN, WALL, GROWTH)) -> Masks:
    """The structures that some of a mask tells apart, if the whole mask has the labels `held`."""
    parts = {name: labels == _CODES[name] for name in ("lumen", "wall", "growth") if _CODES[name] in held}
    if (labels == UNSPECIFIED).any():
        return {"bladder": labels > 0} | {name: mask for name, mask in parts.items() if name == "growth"}
    return {"bladder": labels > 0} | parts if LUMEN in held and WALL in held else parts


def shows_outer_edge(held: Collection[int]) -> bool:
    """Whether a mask with these labels fills the whole bladder."""
    return UNSPECIFIED in held or (LUMEN in held and WALL in held)


def read_picture_labels(path: Path) -> NDArray[Any]:
    """A mask picture's values: its palette's indices if it has one, and the brightest channel if it is in colour."""
    try:
        with open_file(path) as file, Image.open(file) as picture:
            if len(picture.getbands()) == 1:
                return np.asarray(np.asarray(picture) + np.uint8(0))  # one bit becomes eight
            colours = np.asarray(picture.convert("RGBA"))
    except (OSError, ScanError, ValueError, Image.DecompressionBombError) as error:
        raise UsageError(f"cannot read the mask {path}: {error}") from error
    shown = colours[..., :3] * (colours[..., 3:] > 0)
    labels = shown.max(axis=2)
    if labels.any() and np.ptp(shown[labels == labels.max()], axis=0).any():
        raise UsageError(f"the mask {path} holds several colours: save it with one grey value for each structure")
    return np.asarray(labels)


def mask_reader(name: str, folder: Path, catalogue: Catalogue, legend: Legend) -> Rater:
    """Every mask is checked now, and read again when it is compared."""
    reader = Rater(name)
    study_labels = lru_cache(maxsize=1)(partial(read_study_labels, legend=legend))
    for path, scan, frame in match_masks(folder, catalogue):
        layout = scan.automatic.layout
        if scan.kind != "mri":
            _add_picture(reader, path, scan, frame, legend)
        elif layout is None:
            # With no grid to put it on, the mask can still count against a study that could not be read.
            reader.outlines[Item(scan.file)] = lambda: {"bladder": np.ones(1, np.bool_)}
        else:
            _add_study(reader, scan.file, layout, partial(study_labels, path, layout))
    return reader


def match_masks(folder: Path, catalogue: Catalogue) -> Iterator[tuple[Path, Scan, int]]:
    """Each mask in and below a folder or a zip, with its scan and its frame."""
    if not (is_folder(folder) or (is_file(folder) and folder.suffix.lower() == ".zip")):
        raise UsageError(f"there is no folder {folder}: --masks takes a folder with a mask for each scan")
    taken: dict[tuple[str, int], Path] = {}
    if is_file(folder) and is_folder(folder / folder.stem):  # as a right click on a folder zips it
        folder /= folder.stem
    with blaming(folder.name):
        paths = [path for path, _ in below(folder) if is_file(path)]
    for path in paths:
        name = path.relative_to(folder).as_posix()
        if not (_PICTURE.search(name) or _VOLUME.search(name)):
            continue
        try:
            scan, frame = _scan_of(name, catalogue)
        except UsageError as error:
            raise UsageError(f"the mask {path} fits no one scan: {error}") from error
        if scan.kind and (scan.kind == "mri") != bool(_VOLUME.search(name)):
            needed = "a NIfTI or NRRD file" if scan.kind == "mri" else "a picture"
            raise UsageError(f"the mask {path} is named for {scan.file}, whose mask must be {needed}")
        if (other := taken.setdefault((scan.file, frame), path)) != path:
            raise UsageError(f"{other} and {path} are both masks of {scan.file}: give each reader their own folder")
        yield path, scan, frame
    if not taken:
        raise UsageError(f"{folder} holds no masks: they must be PNG, BMP, TIFF, NIfTI or NRRD files")


def read_lumen(path: Path, scan: Scan, legend: Legend) -> MaskHW:
    """The lumen in the mask of an ultrasound picture."""
    lumen, layout = legend.ultrasound_lumen(read_picture_labels(path), str(path)), scan.automatic.layout
    if layout and lumen.shape != (layout.height, layout.width):
        sizes = f"{lumen.shape[1]} x {lumen.shape[0]} pixels, but {scan.file} is {layout.width} x {layout.height}"
        raise UsageError(f"the mask {path} is {sizes}: draw it on the scan as it is")
    if lumen[[0, 0, -1, -1], [0, -1, 0, -1]].all():
        raise UsageError(
            f"the lumen in {path} takes in all four corners: if it is drawn black on white, "
            "pass --labels 0=lumen,255=background"
        )
    return lumen


def read_study_labels(path: Path, layout: Layout, legend: Legend) -> LabelsTZYX:
    """An MRI mask on the grid of its study. A 3D one is of the first time point."""
    grid = _grid(path.name, layout)
    try:
        if segments := read_segments(path):
            return read_labels(path, grid, legend.segment_labels(segments, str(path))).astype(np.uint8)
        return legend.mri_labels(read_labels(path, grid), str(path))
    except ScanError as error:
        raise UsageError(f"cannot use the mask {path}: {error}") from error


def _grid(name: str, layout: Layout) -> Series:
    """An MRI study's geometry, with no voxels read."""
    assert layout.affine and layout.slices
    shape = layout.frame_count, layout.slices, layout.height, layout.width
    return Series(name, np.broadcast_to(np.float32(0), shape), np.array(layout.affine))


def _scan_of(name: str, catalogue: Catalogue) -> tuple[Scan, int]:
    bare = _VOLUME.sub("", _PICTURE.sub("", name))
    spellings = (bare, name, _MASK_WORD.sub("", bare))
    if typed := next(filter(catalogue.find, spellings), None):
        scan = catalogue.one(typed)
        if scan.kind != "mri" and scan.automatic.layout and scan.automatic.layout.frame_count > 1:
            raise UsageError(f"{scan.file} is a clip, so name each mask by its frame, as in {scan.file}/0.png")
        return scan, 0
    if (numbered := re.fullmatch(r"(.+)[/_](\d+)", spellings[-1])) and catalogue.find(numbered[1]):
        scan, frame = catalogue.one(numbered[1]), int(numbered[2])
        count = scan.automatic.layout.frame_count if scan.automatic.layout else frame + 1
        if scan.kind == "mri":
            raise UsageError(f"{scan.file} is an MRI study, so all its time points belong in one 4D mask")
        if frame >= count:
            raise UsageError(f"{scan.file} has no frame {frame}: its frames run from 0 to {count - 1}")
        return scan, frame
    return catalogue.one(bare), 0


def _add_picture(reader: Rater, path: Path, scan: Scan, frame: int, legend: Legend) -> None:
    def masks(crop: tuple[slice, slice]) -> Masks:
        return {"lumen": read_lumen(path, scan, legend)[crop]}

    everything = np.s_[:, :]
    lumen, layout = masks(everything)["lumen"], scan.automatic.layout
    if layout is None:
        reader.outlines[Item(scan.file, frame)] = partial(masks, everything)
        return
    for index, region in enumerate(layout.regions):
        item, crop = Item(scan.file, frame, index), region_crop(layout, index)
        reader.outlines[item] = partial(masks, crop)
        if (scale := region.at(frame).scale) and lumen[crop].any():
            reader.note("area_mm2", item, int(np.count_nonzero(lumen[crop])) * scale.x_mm * scale.y_mm)


def region_crop(layout: Layout, region: int) -> tuple[slice, slice]:
    """The part of a picture's mask that belongs to a region: all of it, unless the screen is shared."""
    box = layout.regions[region].box
    return np.s_[:, :] if len(layout.regions) == 1 else np.s_[box.top : box.bottom, box.left : box.right]


def _add_study(reader: Rater, file: str, layout: Layout, labels: Callable[[], NDArray[np.uint8]]) -> None:
    """Every outlined slice counts, and a time point counts in 3D if the whole bladder is outlined."""
    held = labels_held(labels())

    def masks(*place: int) -> Masks:
        return mri_structures(labels()[place], held)

    each_ml = voxel_ml(_grid(file, layout))
    for time, volume in enumerate(labels()):
        slices = np.flatnonzero(volume.any(axis=(1, 2))).tolist()
        for index in slices:
            reader.outlines[Item(file, time, slice=index)] = partial(masks, time, index)
        if _is_whole(volume, slices):
            reader.outlines[Item(file, time)] = partial(masks, time)
            if "lumen" in masks(time):
                reader.note("volume_ml", Item(file, time), float((volume == LUMEN).sum() * each_ml))


def _is_whole(volume: NDArray[np.uint8], slices: Sequence[int]) -> bool:
    """Whether the outlined slices leave no gap, and narrow at both ends unless the scan ends there.

    Only the reader's mask decides. Asking the method where the bladder ends would leave out its worst results.
    """
    if len(slices) < 2 or slices[-1] - slices[0] != len(slices) - 1:
        return False
    # The box round an outline narrows even where only the wall is painted.
    areas = {index: np.prod(np.ptp(np.argwhere(volume[index]), axis=0) + 1) for index in slices}
    ends = {slices[0], slices[-1]} - {0, len(volume) - 1}
    return all(areas[end] <= _LARGEST_END * max(areas.values()) for end in ends)
