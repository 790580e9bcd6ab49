"""Where the bladder is when nobody has said, and whether an outline is one of a bladder, or only of its lumen."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bladderwall.mri import masks
from bladderwall.mri.marks import Marks
from bladderwall.mri.outlining import NetworkOutliner
from bladderwall.mri.records import GROWTH, LUMEN, WALL
from bladderwall.mri.windows import Context, Window
from bladderwall.scans import MaskHW, Series, SliceOutline

_SURE = 0.85
_POSSIBLE = 0.35
"""Nothing with less `Finding.likeness` than this is offered."""
_SHAPELESS = 0.06
"""Below this confidence a close look has found no edge at all."""
_STEP_MM = 7.0
_MOST_SLICES = 60
_TILES_MM = (220.0, 150.0)
"""The wide one shows a bladder among its neighbours. The narrow one gives a small bladder enough pixels."""
_LEAST_TILE_MM = 110.0
_STRIDE = 0.55
_MOST_TILES_ACROSS = 4
"""A field that is wider than this many tiles is searched in larger ones."""
_CANDIDATES = 3
_WIDE = 0.5
_USUAL_MM2 = 1200.0
"""The widest slice of all but an empty bladder is larger. Many loops of bowel are not."""
_WIDE_ENOUGH_MM2 = 2000.0
"""An outline this large needs no help to reach the rest of the bladder."""
_SAME_LUMEN = 0.7
_ON_INNER_EDGE = 0.35
"""An outline that takes in less than this share of the wall was drawn round the urine."""


@dataclass(frozen=True, eq=False)
class Finding:
    """The bladder on a wide, clear slice."""

    outline: SliceOutline
    likeness: float
    """From 0 to 1: how much it looks like a bladder, both from afar and closely."""
    rivalry: float = 0.0
    """The weight of the next best candidate, as a share of this one's."""

    @property
    def is_sure(self) -> bool:
        return self.likeness * (1 - 0.4 * self.rivalry) >= _SURE


def find_bladder(series: Series, outliner: NetworkOutliner, marks: Marks, *, late: bool = False) -> Finding | None:
    """Search the first time point and, while in doubt, the last, the middle one, and all three more closely.

    A `late` search takes the last one first. None where nothing could be a bladder.
    """
    findings: list[Finding] = []
    wide: list[Finding] = []
    times, sides_mm = len(series.voxels), _sides_mm(series)
    ends = (times - 1, 0) if late else (0, times - 1)
    for side_mm, time in dict.fromkeys(itertools.product(sides_mm, (*ends, times // 2))):
        found = _find_at(series, time, _tiles(series, side_mm, outliner.turn), outliner, marks)
        if side_mm == sides_mm[0]:
            wide += found
        else:
            # Seen without its surroundings, a pad of fat or a loop of bowel can pass for a bladder.
            found = [replace(each, likeness=(each.likeness + _seconded(each, wide)) / 2) for each in found]
        findings += found
        if found and found[0].is_sure:
            return found[0]
    return max((each for each in findings if each.likeness >= _POSSIBLE), key=lambda each: each.likeness, default=None)


def _seconded(finding: Finding, others: Sequence[Finding]) -> float:
    alike = (each for each in others if masks.overlap(each.outline.mask, finding.outline.mask) > 0.3)
    return max((each.likeness for each in alike), default=0)


def middle_beyond(series: Series, outliner: NetworkOutliner, marks: Marks) -> SliceOutline | None:
    """A wide slice, if people have outlined only an end of this bladder. From there alone, much could be lost."""
    (time, index), end = max(marks.outer.items(), key=lambda item: np.count_nonzero(item[1]))
    if series.voxels.shape[1] == 1 or end.sum() * series.scale.x_mm * series.scale.y_mm > _WIDE_ENOUGH_MM2:
        return None
    tiles = _tiles(series, _sides_mm(series)[0], outliner.turn)
    for found in _find_at(series, time, tiles, outliner, marks):
        at, middle = found.outline.slice, found.outline.mask
        near = 0 < abs(at - index) * series.slice_step_mm < masks.width_mm(middle, series.scale)
        parted = any(marks.rules_out(time, between) for between in range(min(at, index), max(at, index)))
        if found.is_sure and near and not parted and middle[end].mean() > 0.25 and end.sum() < middle.sum() / 2:
            return found.outline
    return None


def _find_at(
    series: Series, time: int, tiles: Sequence[Window], outliner: NetworkOutliner, marks: Marks
) -> list[Finding]:
    from scipy.ndimage import label

    slices = series.voxels.shape[1]
    step = max(min(round(_STEP_MM / series.slice_step_mm), slices // 8), math.ceil(slices / _MOST_SLICES))
    searched = range(step // 2, slices, step)
    scout = replace(outliner, views=1)
    chances = np.array([_chances(scout, tiles, Context.of(series, time, index)) for index in searched])
    chances[[marks.rules_out(time, index) for index in searched]] = 0
    pieces, count = label(chances > 0.4)
    sizes = np.bincount(pieces[pieces > 0], chances[pieces > 0], count + 1)
    weighed = []
    for piece in [piece for piece in np.argsort(-sizes)[:_CANDIDATES] if sizes[piece] > 0.1 * sizes.max()]:
        inside = pieces == piece
        # The very widest slice may owe its width to bowel on the dome, so the clearest of the wide ones is taken.
        areas, totals = inside.sum(axis=(1, 2)), (chances * inside).sum(axis=(1, 2))
        clearest = int((totals / (areas + 1) * (areas >= _WIDE * areas.max())).argmax())
        rough = inside[clearest]
        close = outliner.unaided(Context.of(series, time, searched[clearest]), rough)
        mask = close.whole if close.whole.any() else rough
        size = min(1.0, mask.sum() * series.scale.x_mm * series.scale.y_mm / _USUAL_MM2)
        clarity = min(1.0, close.confidence / _SHAPELESS) ** 2
        likeness = float(chances[clearest][rough].mean()) * (
            0.3 + 0.7 * min(1, masks.overlap(rough, close.whole) / 0.75)
        )
        finding = Finding(SliceOutline(time, searched[clearest], mask), float(likeness * size * clarity))
        weighed.append((finding.likeness * sizes[piece], finding))
    if not weighed:
        return []
    (best, finding), *rivals = sorted(weighed, key=lambda pair: -pair[0])
    rivalry = max((weight / best for weight, _ in rivals), default=0)
    return [replace(finding, rivalry=float(rivalry))]


def _sides_mm(series: Series) -> list[float]:
    rows, columns = series.voxels.shape[2:]
    field_mm = max(columns * series.scale.x_mm, rows * series.scale.y_mm)
    return [max(min(field_mm, side), _LEAST_TILE_MM, field_mm / _MOST_TILES_ACROSS) for side in _TILES_MM]


def _tiles(series: Series, side_mm: float, turn: NDArray[np.float64]) -> list[Window]:
    """Windows that overlap and cover the slice."""
    size_px = np.array(series.voxels.shape[:1:-1])
    shares = []
    for length_mm in size_px * [series.scale.x_mm, series.scale.y_mm]:
        spare_mm = max(length_mm - side_mm, 0)
        count = 1 + math.ceil(spare_mm / (_STRIDE * side_mm) - 0.01)
        shares.append(0.5 + np.linspace(-0.5, 0.5, count) * (count > 1) * spare_mm / length_mm)
    centres = (np.array(share) * size_px - 0.5 for share in itertools.product(*shares))
    return [Window.at(centre, side_mm, series.scale, turn) for centre in centres]


def _chances(scout: NetworkOutliner, tiles: Sequence[Window], context: Context) -> NDArray[np.float32]:
    """That each pixel is bladder, by the tile that thinks it likeliest."""
    odds = np.max(
        [tile.paste(scout.log_odds(tile, context)[0], context.picture.shape, outside=-20) for tile in tiles], 0
    )
    return np.asarray(0.5 + 0.5 * np.tanh(odds / 2), np.float32)


def support(series: Series, outliner: NetworkOutliner, time: int, index: int, whole: MaskHW) -> float:
    """How far the network, shown no outline, sees a bladder just where `whole` is: their Jaccard index."""
    return masks.overlap(whole, outliner.unaided(Context.of(series, time, index), whole).whole)


def on_inner_edge(series: Series, outlines: Sequence[SliceOutline], outliner: NetworkOutliner) -> bool:
    """Whether the largest of the outlines that are given as outer edges were drawn round the urine."""
    shares = []
    for outline in sorted(filter(_is_bare, outlines), key=lambda each: -np.count_nonzero(each.mask))[:3]:
        own = _own_labels(series, outline, outliner)
        wall, within = own == WALL, outline.mask != 0
        if wall.any() and masks.overlap(within & (own <= LUMEN), own == LUMEN) > _SAME_LUMEN:
            shares.append(within[wall].mean())
    return bool(shares and np.median(shares) < _ON_INNER_EDGE)


def grown(series: Series, outline: SliceOutline, outliner: NetworkOutliner) -> SliceOutline:
    """An outline of the lumen, with the outer edge added. Holes in it, as for a catheter, are lumen too."""
    if not _is_bare(outline):
        return outline
    lumen = masks.filled(outline.mask != 0)
    own = _own_labels(series, outline, outliner)
    return replace(outline, mask=(own > 0) | (masks.signed_distance_px(lumen) < 1), lumen=lumen & (own != GROWTH))


def _own_labels(series: Series, outline: SliceOutline, outliner: NetworkOutliner) -> NDArray[np.uint8]:
    """The network's view of what was outlined. A hint would hide from it a growth that the outline leaves out."""
    context, drawn = Context.of(series, outline.time_point, outline.slice), masks.filled(outline.mask != 0)
    own = outliner.unaided(context, drawn)
    if own.whole[drawn].mean() > 0.95 and masks.overlap(drawn & own.lumen, own.lumen) > 0.9:
        return outliner.hinted(context, own.whole).labels
    return outliner.hinted(context, drawn).labels


def _is_bare(outline: SliceOutline) -> bool:
    return outline.lumen is None and bool(outline.mask.any())
