"""The bladder on one slice, what a method must do to find it, and how a drawn outline bends those near it."""

import math
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.mri import masks
from bladderwall.mri.records import GROWTH, LUMEN, WALL
from bladderwall.mri.windows import Context, PictureHW
from bladderwall.scans import MaskHW

HAND_PX = 1.5
"""A hand is about this unsteady, so smaller disagreements with an automatic outline mean nothing."""

_REACH_MM = 8.0
_KEPT_EACH_TIME_POINT = 0.6
_LEAST_WEIGHT = 0.25


@dataclass(frozen=True, eq=False)
class Section:
    """`whole` is the lumen together with the wall and any growth. Where `growth` and `lumen` overlap, it is growth."""

    whole: MaskHW
    lumen: MaskHW
    confidence: float
    growth: MaskHW | None = None

    @classmethod
    def of(cls, labels: NDArray[np.uint8], confidence: float) -> Self:
        return cls(labels > 0, labels == LUMEN, confidence, labels == GROWTH)

    @property
    def labels(self) -> NDArray[np.uint8]:
        labels = np.where(self.lumen, np.uint8(LUMEN), np.uint8(WALL))
        if self.growth is not None:
            labels[self.growth] = GROWTH
        return labels * self.whole

    def with_edge(self, whole: MaskHW, confidence: float) -> "Section":
        """With another outer edge. Where that moved by more than a hand shakes, the inner edge follows."""
        if not (whole.any() and self.lumen.any()):
            return Section(whole, np.zeros_like(whole), confidence, self.growth)
        moved = masks.signed_distance_px(whole) - masks.signed_distance_px(self.whole)
        lumen = masks.signed_distance_px(self.lumen) + moved * (np.abs(moved) > HAND_PX) < 0
        return Section(whole, lumen & whole, confidence, self.growth)

    def halfway_to(self, other: "Section") -> "Section":
        """The mean of two opinions of one slice."""
        whole, lumen = masks.halfway(self.whole, other.whole), masks.halfway(self.lumen, other.lumen)
        return Section(whole, lumen & whole, (self.confidence + other.confidence) / 2, self.growth)


class Outliner(Protocol):
    """A method of tracking."""

    steadied: ClassVar[bool]
    """Whether to allow for the patient's movement, and to go over a single slice or volume a second time."""

    def outline(self, context: Context, width_mm: float) -> Section:
        """From a slice with at least one neighbouring outline, and the bladder's width so far."""

    def adopt(self, context: Context, drawn: MaskHW) -> tuple[Section, MaskHW]:
        """The section whose outer edge a person drew, and the mask that the method would have preferred."""


def weight(time_points: int, distance_mm: float) -> float:
    """The share of a correction that reaches this far. It is zero beyond a few slices or time points."""
    share = _KEPT_EACH_TIME_POINT ** abs(time_points) * math.exp(-((distance_mm / _REACH_MM) ** 2))
    return share if share >= _LEAST_WEIGHT else 0.0


@dataclass(frozen=True, eq=False)
class Disagreement:
    """Where a person put the edge, and how far that is from where the method would have put it."""

    drawn_px: PictureHW
    shift_px: PictureHW

    @classmethod
    def between(cls, drawn: MaskHW, automatic: MaskHW) -> Self | None:
        if not (drawn.any() and automatic.any()):
            return None
        drawn_px = masks.signed_distance_px(drawn)
        shift = cv2.GaussianBlur(drawn_px - masks.signed_distance_px(automatic), (0, 0), 1.5)
        return cls(drawn_px, np.asarray(shift * (np.abs(shift) / HAND_PX - 1).clip(0, 1), np.float32))

    def bend(self, mask: MaskHW, share: float) -> MaskHW:
        """Move the mask's edge towards the drawn one, only where it errs in the same way and never further."""
        if not mask.any():
            return mask
        edge_px = masks.signed_distance_px(mask)
        step = share * (self.drawn_px - edge_px).clip(np.minimum(self.shift_px, 0), np.maximum(self.shift_px, 0))
        return masks.solid_pieces(edge_px + step < 0, mask)
