"""Carries outlines from slice to slice and through time, following the patient's motion and keeping drawn ones."""

import itertools
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.mri import masks
from bladderwall.mri.doubt import areas_px
from bladderwall.mri.marks import Marks, Place
from bladderwall.mri.records import GROWTH, LUMEN
from bladderwall.mri.sections import Disagreement, Outliner, Section, weight
from bladderwall.mri.windows import Context, PictureHW
from bladderwall.scale import Scale
from bladderwall.scans import LabelsTZYX, MaskHW, Series, SliceOutline
from bladderwall.vocabulary import Progress

_REACH_MM = 40.0
_SURROUNDINGS_MM = 20.0
_SMALL_MM = 3.0
_CLEARLY_BETTER = 0.15
"""The gain in correlation over every small shift that shows a large one."""
_ALIKE, _UNRELATED = 0.75, 0.12

_NEARLY_CLOSED = 0.4
"""As a share of the widest slice's area."""
_LONG_NECK, _CLEAR = 1.2, 0.85
"""The narrow part of a tall bladder may widen by this much from slice to slice, if its edge has this confidence."""
_LAST_CAP = 0.5
"""In slices: the height of the urine that a sphere would still have beyond the last slice with any."""
_LEAST_URINE_MM2 = 25.0
_UPWARDS = 0.8
"""The least cosine between a step across the slices and the way to the head."""
_BLACK = 0.2
"""As a share of the urine's level on the widest slice."""
_SETTLED = 0.1
"""A correction has stopped spreading where it changes less than this share of an outline's area."""
_MOST_SLICES_RETRACKED = 48
"""Keeps a correction within a second. Tracking again carries it further."""


@dataclass(frozen=True)
class Motion:
    """`shift_px` is (rows, columns), and zero when in doubt."""

    shift_px: tuple[int, int] = (0, 0)
    likeness: float = 0.5
    """The correlation of the two pictures' edges, once shifted."""

    @property
    def alike(self) -> bool:
        return self.likeness >= _ALIKE

    @property
    def unrelated(self) -> bool:
        return self.likeness < _UNRELATED


def find_motion(earlier: PictureHW, later: PictureHW, mask: MaskHW, scale: Scale) -> Motion:
    """Look in `later` for the part of `earlier` about `mask`, which must not be empty."""
    steps_mm = np.array([scale.y_mm, scale.x_mm])
    reach, margin, small = (np.ceil(mm / steps_mm).astype(int) for mm in (_REACH_MM, _SURROUNDINGS_MM, _SMALL_MM))
    where = np.argwhere(mask)
    top, left = (where.min(axis=0) - margin).clip(0)
    bottom, right = np.minimum(where.max(axis=0) + margin, mask.shape)
    searched = np.pad(_edges(later), np.column_stack([reach, reach]), mode="mean")
    match = cv2.matchTemplate(
        searched[top : bottom + 2 * reach[0], left : right + 2 * reach[1]],
        _edges(earlier)[top:bottom, left:right],
        cv2.TM_CCOEFF_NORMED,
    )
    near = match[tuple(slice(middle - size, middle + size + 1) for middle, size in zip(reach, small, strict=True))]
    if match.max() < min(_ALIKE, max(near.max(), _CLEARLY_BETTER) + _CLEARLY_BETTER):
        return Motion(likeness=float(match.max()))
    rows, columns = np.unravel_index(match.argmax(), match.shape) - reach
    return Motion((int(rows), int(columns)), float(match.max()))


def _edges(picture: PictureHW) -> PictureHW:
    """Edges stay where they are when contrast arrives, and the root keeps the lumen's from outweighing the rest."""
    smooth = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 1.0)
    return np.asarray(np.sqrt(np.hypot(*np.gradient(smooth))), np.float32)


@dataclass(frozen=True)
class _Adopted:
    """A drawn slice, and how its outer and its inner edge differ from those that the method would have chosen."""

    section: Section
    outer: Disagreement | None
    inner: Disagreement | None


class Propagation:
    """Fills `labels` and `confidence` in place."""

    def __init__(
        self,
        series: Series,
        outliner: Outliner,
        marks: Marks,
        labels: LabelsTZYX,
        confidence: NDArray[np.float32],
    ) -> None:
        self._series, self._outliner, self._marks, self._drawn = series, outliner, marks, marks.outer
        self._labels, self._confidence = labels, confidence
        self._times, self._slices = confidence.shape
        self._found: dict[Place, MaskHW] = {}
        self._areas = areas_px(labels)
        self._matches: dict[tuple[int, int], Motion] = {}
        self._adopted: dict[Place, _Adopted] = {}

    def track(self, progress: Progress | None, found: SliceOutline | None = None) -> None:
        """Outline every time point: forwards from the first with a drawn or a `found` outline, then backwards."""
        first = found.time_point if found else min(time for time, _ in self._drawn)
        if found:
            self._found = {(first, found.slice): found.mask}
        self._track_volume(first, None)
        # In a volume, the slices on either side hold a vague edge in place.
        looks_back = self._outliner.steadied and self._slices == 1
        done = itertools.count(1)
        report = progress or (lambda *_: None)
        report(next(done), self._times)
        for times in (range(first + 1, self._times), range(first - 1, -1, -1)):
            reference = latest = first
            steps = []
            for time in times:
                # While little changes, one time point stays the reference, so that small errors cannot add up.
                if any(at == latest for at, _ in self._drawn) or not self._match(time, reference).alike:
                    reference = latest
                self._track_volume(time, reference)
                # A time point with nothing to see, say after a cough, must not end the tracking.
                if not self._spoilt(time, reference):
                    if looks_back and latest != first and not self._match(time, reference).alike:
                        steps.append((latest, time))
                    latest = time
                report(next(done), self._times)
            for time, later in reversed(steps):
                self._look_back(time, later)

    def spread(self, time: int, index: int) -> None:
        """Outline again around one drawn outline, as far as it has weight or makes a difference."""
        if (time, index) in self._marks.empty:
            for now in range(self._times):
                if self._marks.rules_out(now, index):
                    self._clear_beyond(now, index)
            return
        queue: deque[tuple[int, int, int | None, int | None]] = deque([(time, index, None, None)])
        seen = {(time, index)}
        for _ in range(_MOST_SLICES_RETRACKED):
            if not queue:
                return
            now, at, earlier, before = queue.popleft()
            old = self._labels[now, at] > 0
            self._outline(now, at, earlier, before)
            if not self._labels[now, at].any():
                self._clear_beyond(now, at)
                continue
            new = self._labels[now, at] > 0
            unsettled = np.count_nonzero(old ^ new) > _SETTLED * np.count_nonzero(new)
            for step in (-1, 1):
                onward = [(now, at + step, earlier, at)] + [(now + step, at, now, None)] * (at == index)
                for next_time, next_index, *source in onward:
                    inside = 0 <= next_time < self._times and 0 <= next_index < self._slices
                    wanted = unsettled or self._weight((next_time, next_index), (time, index))
                    if inside and wanted and (next_time, next_index) not in seen:
                        seen.add((next_time, next_index))
                        queue.append((next_time, next_index, source[0], source[1]))

    def _track_volume(self, time: int, earlier: int | None) -> None:
        seeds = [index for at, index in (*self._drawn, *self._found) if at == time]
        if earlier is not None:
            areas = self._areas[earlier]
            seeds += [int(run[areas[run].argmax()]) for run in masks.runs(areas)]
        queue: deque[tuple[int, int | None]] = deque((index, None) for index in dict.fromkeys(seeds))
        seen = set(seeds)
        while queue:
            index, before = queue.popleft()
            self._outline(time, index, earlier, before)
            if self._labels[time, index].any():
                onward = [at for at in (index - 1, index + 1) if 0 <= at < self._slices and at not in seen]
                seen.update(onward)
                queue.extend((at, index) for at in onward)
        if self._outliner.steadied and self._times == 1:
            self._look_between()

    def _look_between(self) -> None:
        """A lone volume has no other time point to steady it, so each slice is seen again between its neighbours."""
        wholes = self._labels[0] > 0
        for index in range(1, self._slices - 1):
            if (0, index) not in self._drawn and self._areas[0, index - 1 : index + 2].all():
                context = Context.of(self._series, 0, index)
                context = replace(context, before_mask=wholes[index - 1], after_mask=wholes[index + 1])
                section = self._outliner.outline(context, self._width_mm(0, None))
                if section.whole.any():
                    self._store(0, index, self._guided(0, index, section))

    def _look_back(self, time: int, later: int) -> None:
        """Where an edge is faint, an outline lags behind it. Coming from the other side in time cancels that."""
        if (time, 0) not in self._drawn and self._areas[time, 0] and self._areas[later, 0]:
            forwards = Section.of(self._labels[time, 0], float(self._confidence[time, 0]))
            self._store(time, 0, forwards.halfway_to(self._section(time, 0, later, None)))

    def _outline(self, time: int, index: int, earlier: int | None, before: int | None) -> None:
        self._store(time, index, self._section(time, index, earlier, before))

    def _section(self, time: int, index: int, earlier: int | None, before: int | None) -> Section:
        if (time, index) in self._drawn:
            return self._adopt(time, index).section
        nothing = Section.of(np.zeros_like(self._labels[time, index]), 0)
        if self._marks.rules_out(time, index):
            return nothing
        section = self._outliner.outline(self._context(time, index, earlier, before), self._width_mm(time, earlier))
        ends = self._reopens, self._overruns, self._turns_black
        if before is not None and any(has_ended(time, index, before, section) for has_ended in ends):
            return nothing
        return self._guided(time, index, section)

    def _guided(self, time: int, index: int, section: Section) -> Section:
        """Drawn towards the outlines that people have drawn nearby."""
        for place, share in self._guides(time, index):
            guide = self._adopt(*place)
            if guide.outer:
                section = section.with_edge(guide.outer.bend(section.whole, share), section.confidence)
            if guide.inner:
                section = replace(section, lumen=guide.inner.bend(section.lumen, share))
        return section

    def _reopens(self, time: int, index: int, before: int, section: Section) -> bool:
        """A bladder that has nearly closed does not widen again: that is the next organ, touching its pole."""
        areas = self._areas[time]
        behind = areas[:index] if before < index else areas[index + 1 :]
        is_narrow = areas[before] < _NEARLY_CLOSED * behind.max()
        growth = _LONG_NECK if section.confidence > _CLEAR else 1
        return bool(is_narrow and np.count_nonzero(section.whole) > growth * areas[before])

    def _overruns(self, time: int, index: int, before: int, section: Section) -> bool:
        """Urine beyond where a round bladder would have closed is the urethra, or fat that shares the dome's voxels."""
        pixel_mm2 = self._series.scale.x_mm * self._series.scale.y_mm
        behind = self._areas[time, :index] if before < index else self._areas[time, index + 1 :]
        widest_mm2, inside = behind.max() * pixel_mm2, self._labels[time, before]
        if self._areas[time, before] * pixel_mm2 > _NEARLY_CLOSED * widest_mm2 or (section.labels == GROWTH).any():
            return False
        cap_mm = np.isin(inside, (LUMEN, GROWTH)).sum() * pixel_mm2 / (2 * np.sqrt(np.pi * widest_mm2))
        has_urine = section.lumen.sum() * pixel_mm2 > _LEAST_URINE_MM2
        return bool(has_urine and cap_mm < _LAST_CAP * self._series.slice_step_mm)

    def _turns_black(self, time: int, index: int, before: int, section: Section) -> bool:
        """A black lumen above the urine is gas in the bowel, or metal. The bladder's own air lies at its front."""
        voxels, widest = self._series.voxels[time], int(self._areas[time].argmax())
        rise_mm, urine = self._series.affine[2, 2] * (index - before), self._labels[time, widest] == LUMEN
        if rise_mm < _UPWARDS * self._series.slice_step_mm or not (section.lumen.any() and urine.any()):
            return False
        return bool(np.median(voxels[index][section.lumen]) < _BLACK * np.median(voxels[widest][urine]))

    def _store(self, time: int, index: int, section: Section) -> None:
        self._labels[time, index] = section.labels
        self._areas[time, index] = np.count_nonzero(section.whole)
        self._confidence[time, index] = section.confidence if section.whole.any() else np.nan

    def _context(self, time: int, index: int, earlier: int | None, before: int | None) -> Context:
        step = 1 if before is None else index - before
        context = Context.of(self._series, time, index, step)
        if (time, index) in self._found:
            context = replace(context, earlier=context.picture, earlier_mask=self._found[time, index])
        if before is not None:
            ahead = self._drawn.get((time, index + step))
            context = replace(context, before_mask=self._labels[time, before] > 0, after_mask=ahead)
        if earlier is not None:
            shift = self._match(time, earlier).shift_px
            picture, labels = (
                np.roll(part[earlier, index], shift, (0, 1)) for part in (self._series.voxels, self._labels)
            )
            context = replace(context, earlier=picture, earlier_mask=labels > 0)
        return context

    def _match(self, time: int, earlier: int) -> Motion:
        if (time, earlier) not in self._matches:
            index = int(self._areas[earlier].argmax())
            pictures, mask = self._series.voxels[:, index], self._labels[earlier, index] > 0
            match = Motion()
            if self._outliner.steadied and mask.any():
                match = find_motion(pictures[earlier], pictures[time], mask, self._series.scale)
            self._matches[time, earlier] = match
        return self._matches[time, earlier]

    def _adopt(self, time: int, index: int) -> _Adopted:
        if (time, index) not in self._adopted:
            drawn, lumen, inner = self._drawn[time, index], self._marks.inner.get((time, index)), None
            section, own = self._outliner.adopt(self._context(time, index, None, None), drawn)
            if lumen is not None:
                inner = Disagreement.between(lumen, section.lumen)
                section = replace(
                    section, lumen=lumen, growth=None if section.growth is None else section.growth & ~lumen
                )
            self._adopted[time, index] = _Adopted(section, Disagreement.between(drawn, own), inner)
        return self._adopted[time, index]

    def _guides(self, time: int, index: int) -> Iterable[tuple[tuple[int, int], float]]:
        """The two drawn outlines with the most weight here, the stronger last."""
        shares = [(place, share) for place in self._drawn if (share := self._weight((time, index), place))]
        return sorted(shares, key=lambda pair: pair[1])[-2:]

    def _weight(self, first: tuple[int, int], second: tuple[int, int]) -> float:
        return weight(first[0] - second[0], (first[1] - second[1]) * self._series.slice_step_mm)

    def _clear_beyond(self, time: int, index: int) -> None:
        """Empty the slices that an empty one parts from the main body of the bladder, but none that were drawn."""
        areas = self._areas[time]
        lower = areas[:index].sum() < areas[index + 1 :].sum()
        for at in range(index, -1, -1) if lower else range(index, self._slices):
            if (time, at) in self._drawn:
                break
            self._labels[time, at], self._areas[time, at], self._confidence[time, at] = 0, 0, np.nan

    def _spoilt(self, time: int, earlier: int) -> bool:
        return bool(self._areas[time].sum() < 0.25 * self._areas[earlier].sum()) or self._match(time, earlier).unrelated

    def _width_mm(self, time: int, earlier: int | None) -> float:
        if self._slices == 1:
            return 0
        shadow = self._labels[time if earlier is None else earlier].max(axis=0) > 0
        return masks.width_mm(shadow, self._series.scale)
