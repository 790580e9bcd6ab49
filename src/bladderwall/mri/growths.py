"""Which of the growths seen on single slices are kept, and how a reader's take their place."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bladderwall.mri import masks
from bladderwall.mri.marks import check_outline
from bladderwall.mri.records import GROWTH, GROWTH_REGION, LUMEN, WALL, RegionOutline
from bladderwall.mri.shape import voxel_ml
from bladderwall.scans import LabelsTZYX, MaskHW, Series

_LEAST_ML = 0.1
_SMALL_ML = 0.5
_SEEN, _SEEN_IF_SMALL = 0.5, 0.8
"""The least share of the time points. Noise on a fold of the wall makes small growths that come and go."""


def drop_stray_growths(series: Series, labels: LabelsTZYX) -> None:
    """A growth is larger than a speck, and in a series of volumes it is there most of the time."""
    from scipy.ndimage import label

    each_ml = voxel_ml(series)
    least_ml = _LEAST_ML if labels.shape[1] > 1 else each_ml * 12
    seen = labels == GROWTH
    kept = np.zeros_like(seen)
    for time in np.flatnonzero(seen.any(axis=(1, 2, 3))):
        pieces = label(seen[time])[0][seen[time]]
        kept[time][seen[time]] = (np.bincount(pieces) * each_ml >= least_ml)[pieces]
    volumes_ml = np.array([np.count_nonzero(volume) for volume in kept]) * each_ml
    if labels.shape[1] > 1 and np.mean(volumes_ml > 0) < (_SEEN_IF_SMALL if volumes_ml.max() < _SMALL_ML else _SEEN):
        kept[:] = False
    for time, index in np.argwhere((seen & ~kept).any(axis=(2, 3))):
        _erase(labels[time, index], seen[time, index] & ~kept[time, index])


def paint_growths(series: Series, labels: LabelsTZYX, regions: Sequence[RegionOutline]) -> None:
    """Put a reader's growths in place of those found on their slices. The nearest in time moves with the bladder."""
    growths = {(each.time_point, each.slice): each for each in regions if each.region == GROWTH_REGION}
    for growth in growths.values():
        check_outline(series, growth)
    for index in {index for _, index in growths}:
        wholes = labels[:, index] > 0
        for time, picture in enumerate(labels[:, index]):
            source = min((at for at, where in growths if where == index), key=lambda at: (abs(at - time), at))
            mask = growths[source, index].mask != 0
            if time != source:
                mask = masks.carried(mask, wholes[source], wholes[time]) & wholes[time]
            _erase(picture, (picture == GROWTH) & ~mask)
            picture[mask] = GROWTH


def _erase(picture: NDArray[np.uint8], growth: MaskHW) -> None:
    """It becomes wall to the depth of the slice's wall, and lumen beyond."""
    if growth.any():
        depth_px = -masks.signed_distance_px(picture > 0)
        picture[growth] = np.where(depth_px[growth] > masks.wall_thickness_px(picture), LUMEN, WALL)
