"""The lumen by a small U-Net: from the scan area to an outline, and whether that outline is a bladder's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.contours.outlines import resample
from bladderwall.models import Network
from bladderwall.scans import Box, GreyHW, PointsN2
from bladderwall.ultrasound.scan_area import ScanArea
from bladderwall.ultrasound.scene import SceneChange

SIZE = 192
"""The side of the square that the shipped network sees. The scan area is stretched to fill it."""
OUTLINE_POINTS = 128
_LOOKS = ((0.0, 1.0, 1), (-0.07, 1.1, -1), (0.0, 1.0, -1), (-0.07, 1.1, 1), (0.07, 0.86, 1), (0.07, 0.86, -1))
"""The share of the area that is cut from each side, the share of its depth that is kept, and -1 to mirror it.

One framing alone depends on its edge.
"""
_CLEARLY_RIGHT, _CLEARLY_NONE = (5.0, 3.5), -6.0
"""Log odds after two looks, beyond which more looks changed no answer in the pictures set aside from training."""
_SMALLEST = 0.002
"""The smallest lumen, as a share of the scan area's box."""
_FAINT_POOL = 1.5
"""Where no pool stands out, the likeliest is what lies within this many log odds of the best small patch."""

LogitsHW = NDArray[np.float32]
Calibration = NDArray[np.float32]
"""Two rows of weights for `Pool.evidence`. They give the log odds of a bladder, and of its outline being right."""
UNCALIBRATED: Calibration = np.array([[0, 1, 0, 0], [-4, 0, -3, 0]], np.float32)
"""For a model without its own: take its word on the bladder, and trust an outline by how decided it is."""

_POSSIBLE, _SURE = 0.05, 0.9
"""The chance of a bladder below which there is none, and below which it is doubtful."""
_RIGHT = 0.5
"""An outline that is less likely than this to be right is doubtful."""
_HOLD = 1.0
"""In a clip, the log odds by which the last answer is favoured, so that it does not flicker."""


@dataclass(frozen=True, eq=False)
class LumenPrediction:
    """What the network makes of one picture."""

    box: Box
    logits: LogitsHW
    """For each cell of the box, the log odds that it lies in the pool of fluid that is most like a bladder."""
    presence: float
    """The log odds that the picture shows a bladder at all, before calibration."""
    calibration: Calibration

    @cached_property
    def pool(self) -> "Pool | None":
        return likeliest_pool(self.logits, self.presence, self.box)

    @property
    def is_clear(self) -> bool:
        """Whether it is far from any doubt, be it a well outlined bladder or none."""
        if self.pool is None:
            return False
        odds = self.calibration @ self.pool.evidence
        return bool(odds[0] < _CLEARLY_NONE or (odds > _CLEARLY_RIGHT).all())

    def towards(self, newer: "LumenPrediction", share: float) -> "LumenPrediction":
        """This prediction moved part of the way to a newer one. Log odds fall off evenly, so the edge moves in step."""
        older = self.logits
        if newer.box != self.box:
            size, old_size = np.array([newer.box.width, newer.box.height]), np.array([self.box.width, self.box.height])
            corner = np.array([newer.box.left - self.box.left, newer.box.top - self.box.top])
            shift = corner / old_size * len(older) + (size / old_size - 1) / 2
            warp = np.column_stack([np.diag(size / old_size), shift])
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            older = np.asarray(cv2.warpAffine(older, warp, older.shape, flags=flags, borderMode=cv2.BORDER_REPLICATE))
        logits = older + np.float32(share) * (newer.logits - older)
        presence = self.presence + share * (newer.presence - self.presence)
        return LumenPrediction(newer.box, logits, presence, newer.calibration)


def shrink(picture: GreyHW, size: int) -> GreyHW:
    """The picture as a square, without aliasing. Halving first is several times faster than one area resize."""
    while min(picture.shape) >= 3 * size:
        picture = np.asarray(cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_LINEAR), np.uint8)
    doubled = cv2.resize(picture, (2 * size, 2 * size), interpolation=cv2.INTER_LINEAR)
    return np.asarray(cv2.resize(doubled, (size, size), interpolation=cv2.INTER_AREA), np.uint8)


def network_input(picture: NDArray[np.uint8] | NDArray[np.float32]) -> NDArray[np.float32]:
    """Grey levels freed of the scanner's gain."""
    mean, spread = (float(value.item()) for value in cv2.meanStdDev(picture))
    return picture.astype(np.float32) * np.float32(2 / (mean + spread + 5)) - np.float32(1)


def predict_lumen(network: Network, pixels: GreyHW, area: ScanArea, *, mirrored: bool) -> LumenPrediction:
    """Run the network on the scan area. With `mirrored`, it takes two looks, or six if those leave doubt."""
    echoes, side = area.isolate(pixels), network.input_shape[-1] or SIZE
    if not mirrored:
        return _look(network, network_input(shrink(echoes, side)), area.box)
    framings = _LOOKS if side <= SIZE else _LOOKS[:3:2]  # the paper's U-Net takes a second for each
    looks = [_framed_look(network, echoes, area.box, *framing) for framing in framings[:2]]
    if (first := _mean(looks)).is_clear:
        return first
    return _mean(looks + [_framed_look(network, echoes, area.box, *framing) for framing in framings[2:]])


def _framed_look(
    network: Network, echoes: GreyHW, box: Box, margin: float, depth: float, way: int
) -> tuple[LumenPrediction, LogitsHW]:
    """The prediction on the grid of the whole area, and how far this framing covers each cell."""
    (height, width), side = echoes.shape, network.input_shape[-1] or SIZE
    cut, rows = round(margin * width), round(depth * height)
    padded = cv2.copyMakeBorder(echoes, 0, max(0, rows - height), max(0, -cut), max(0, -cut), cv2.BORDER_CONSTANT)
    picture = shrink(np.asarray(padded, np.uint8)[:rows, max(0, cut) : padded.shape[1] - max(0, cut)], side)
    seen = _look(network, network_input(np.ascontiguousarray(picture[:, ::way])), box)
    zoom_x, zoom_y = width / (width - 2 * cut), height / rows
    warp = np.array([[zoom_x, 0, (zoom_x - 1) / 2 - zoom_x * cut / width * side], [0, zoom_y, (zoom_y - 1) / 2]])
    flags, logits = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, seen.logits[:, ::way]
    covered = cv2.warpAffine(np.ones((side, side), np.float32), warp, (side, side), flags=flags)
    warped = cv2.warpAffine(logits, warp, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return replace(seen, logits=np.asarray(warped, np.float32)), np.asarray(covered, np.float32)


def _mean(looks: Sequence[tuple[LumenPrediction, LogitsHW]]) -> LumenPrediction:
    logits = sum(seen.logits * covered for seen, covered in looks) / sum(covered for _, covered in looks)
    presence = fmean(seen.presence for seen, _ in looks)
    return replace(looks[0][0], logits=np.asarray(logits, np.float32), presence=presence)


def _look(network: Network, picture: NDArray[np.float32], box: Box) -> LumenPrediction:
    maps, *more = network.run(picture[None, None])
    # The paper's U-Net has no output for the bladder's presence, so its surest pixel stands in.
    presence = float((more[0] if more else maps).max())
    return LumenPrediction(box, maps[0, 0], presence, more[1] if len(more) > 1 else UNCALIBRATED)


def trace(logits: LogitsHW, box: Box, *, through: tuple[float, float] | None = None) -> tuple[PointsN2, float] | None:
    """The outline of the largest piece, or of the piece nearest to a point, and how decided the network was on it."""
    lumen = chance(logits)
    pieces, _ = cv2.findContours((lumen > 0.5).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    pieces = [piece for piece in pieces if cv2.contourArea(piece) > _SMALLEST * lumen.size]
    if not pieces:
        return None
    cell, corner = np.array([box.width, box.height]) / lumen.shape[::-1], np.array([box.left, box.top]) - 0.5
    if through is None:
        piece = max(pieces, key=cv2.contourArea)
    else:
        x, y = (through - corner) / cell - 0.5
        piece = max(pieces, key=lambda candidate: cv2.pointPolygonTest(candidate, (x, y), True))
    # The contour runs through the last cells inside. One Newton step moves it out to where the chance is a half.
    x, y = piece[:, 0].T
    padded = cv2.copyMakeBorder(lumen, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    slope = np.column_stack([padded[y + 1, x + 2] - padded[y + 1, x], padded[y + 2, x + 1] - padded[y, x + 1]]) / 2
    steepness = np.maximum(np.hypot(*slope.T), 1e-3)
    points = piece[:, 0] - slope * (np.minimum((lumen[y, x] - 0.5) / steepness, 1) / steepness)[:, None]
    points = (np.roll(points, 1, axis=0) + 2 * points + np.roll(points, -1, axis=0)) / 4
    outline = resample(((points + 0.5) * cell + corner).astype(np.float32), OUTLINE_POINTS)
    doubt = float(np.minimum(lumen, 1 - lumen).sum()) / cv2.contourArea(piece)
    return outline, max(0.0, 1 - 2 * doubt)


def chance(logits: NDArray[np.float32] | np.float32) -> NDArray[np.float32]:
    """From log odds to a probability."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits), np.float32)


@dataclass(frozen=True, eq=False)
class Pool:
    """The likeliest pool of fluid in a picture, be it the bladder or not."""

    outline: PointsN2
    evidence: NDArray[np.float32]
    """1, the network's log odds of a bladder, and the logarithms of how vague and how dented the outline is."""


def likeliest_pool(logits: LogitsHW, presence: float, box: Box) -> Pool | None:
    """The largest pool that the network drew, or else the one that it came nearest to drawing."""
    traced = trace(logits, box)
    if traced is None:
        best = float(cv2.erode(logits, np.ones((len(logits) // 24, len(logits) // 16), np.uint8)).max())
        traced = trace(logits + np.float32(_FAINT_POOL - best), box)
    if traced is None:
        return None
    outline, lumen = traced[0], chance(logits)
    size = max(cv2.contourArea(outline), 1.0)
    cells = size * lumen.size / (box.width * box.height)
    # Undecided cells count, and so do those that the outline gets wrong by the network's own map: a second pool.
    vague = (float(np.minimum(lumen, 1 - lumen).sum()) + abs(np.count_nonzero(logits > 0) - cells)) / cells
    dented = cv2.contourArea(cv2.convexHull(outline)) / size - 1
    evidence = [1, presence, math.log(min(vague, 1) + 0.01), math.log(max(dented, 0) + 0.02)]
    return Pool(outline, np.array(evidence, np.float32))


@dataclass(frozen=True, eq=False)
class Lumen:
    """The answer for one frame. With no outline, it shows no bladder."""

    outline: PointsN2 | None
    quality: float
    """The chance that this answer needs no correction."""
    doubtful: bool
    """The outline may not be a bladder's, or may be wrong."""
    is_bladder: bool = False
    """Whatever doubt there is concerns the outline alone."""


class LumenFollower:
    """Blends each frame's lumen with the recent past."""

    def __init__(self) -> None:
        self._prediction: LumenPrediction | None = None
        self._lumen = Lumen(None, 0.0, doubtful=False)

    def follow(self, change: SceneChange, prediction: LumenPrediction | None) -> Lumen:
        if prediction is not None:
            past = None if change.fresh else self._prediction
            self._prediction = past.towards(prediction, change.outline_share) if past else prediction
            self._lumen = _decide(self._prediction, self._lumen if past else None)
        return self._lumen


def _decide(prediction: LumenPrediction, last: Lumen | None) -> Lumen:
    if (pool := prediction.pool) is None:
        return Lumen(None, float(chance(np.float32(-prediction.presence))), doubtful=False)
    odds = prediction.calibration @ pool.evidence
    bladder, right = chance(odds).tolist()
    had_outline = last is not None and last.outline is not None
    was_ok = last is not None and had_outline and not last.doubtful
    if chance(odds[0] + _HOLD * had_outline) < _POSSIBLE:
        return Lumen(None, 1 - bladder, doubtful=False)
    is_bladder, is_right = (chance(odds + _HOLD * was_ok) >= (_SURE, _RIGHT)).tolist()
    return Lumen(pool.outline, bladder * right, not (is_bladder and is_right), is_bladder)
