"""Small operations on the masks of one slice."""

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.mri.records import WALL
from bladderwall.mri.windows import PictureHW
from bladderwall.scale import Scale
from bladderwall.scans import MaskHW


def signed_distance_px(mask: MaskHW) -> PictureHW:
    """The distance outside the edge of a mask that is not empty, negative inside."""
    inside, outside = (
        cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for part in (mask, ~mask)
    )
    return np.where(mask, 0.5 - inside, outside - 0.5).astype(np.float32)


def wall_thickness_px(labels: NDArray[np.uint8]) -> float:
    """Roughly, on one slice: twice the wall's mean depth. 0 where there is none."""
    depths_px = -signed_distance_px(labels > 0)[labels == WALL]
    return 2 * float(depths_px.mean()) if depths_px.size else 0.0


def width_mm(mask: MaskHW, scale: Scale) -> float:
    """The longer side of the mask's bounding box."""
    _, _, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return max(width * scale.x_mm, height * scale.y_mm)


def solid_pieces(mask: MaskHW, touching: MaskHW) -> MaskHW:
    """The pieces of `mask` that lie mainly on `touching`, or share the most with it, with their holes filled."""
    count, pieces = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)
    shared, areas = np.bincount(pieces[touching & mask], minlength=count), np.bincount(pieces[mask], minlength=count)
    keep = (shared > 0) & ((shared == shared.max()) | ((2 * shared > areas) & (10 * shared > shared.max())))
    return filled(keep[pieces])


def filled(mask: MaskHW) -> MaskHW:
    """Without holes."""
    edges, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), edges, -1, (1,), cv2.FILLED) > 0


def halfway(first: MaskHW, second: MaskHW) -> MaskHW:
    """The mask whose edge runs between those of two. Where they have nothing in common, the first."""
    if not (first & second).any():
        return first
    left, top, width, height = cv2.boundingRect((first | second).astype(np.uint8))
    box = np.s_[max(top - 4, 0) : top + height + 4, max(left - 4, 0) : left + width + 4]
    mean = np.zeros_like(first)
    # The blur settles the many ties where the two edges lie one pixel apart.
    mean[box] = cv2.GaussianBlur(signed_distance_px(first[box]) + signed_distance_px(second[box]), (0, 0), 0.8) < 0
    return mean


def carried(mask: MaskHW, old: MaskHW, new: MaskHW) -> MaskHW:
    """`mask`, moved and stretched as the box round `old` is to that round `new`. Where either is empty, it stays."""
    if not (old.any() and new.any()):
        return mask
    before, after = (np.array(cv2.boundingRect(each.astype(np.uint8)), float) for each in (old, new))
    stretch = after[2:] / before[2:]
    matrix = np.column_stack([np.diag(stretch), after[:2] - 0.5 - stretch * (before[:2] - 0.5)])
    return cv2.warpAffine(mask.astype(np.float32), matrix, mask.shape[::-1]) > 0.5


def overlap(first: MaskHW, second: MaskHW) -> float:
    """The Jaccard index, which is 0 for two empty masks."""
    return int(np.count_nonzero(first & second)) / (int(np.count_nonzero(first | second)) or 1)


def runs(areas: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """The slices of each unbroken stretch that has some area."""
    filled = np.flatnonzero(areas)
    return np.split(filled, np.flatnonzero(np.diff(filled) > 1) + 1) if len(filled) else []
