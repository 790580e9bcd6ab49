"""The default way to outline one slice: a network sees it upright, beside its neighbours and their outlines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.models import Network
from bladderwall.mri import masks
from bladderwall.mri.sections import Section
from bladderwall.mri.windows import SIDE_PX, Context, Window, upright
from bladderwall.scale import Scale
from bladderwall.scans import MaskHW, Series

_LEAST_AREA_MM2 = 25.0
_SECOND_LOOK_BELOW = 0.75
"""Below this confidence the network looks again at a lone slice, since it may have stopped short of the edge."""
_BENEFIT_OF_DOUBT = 0.6
"""Log odds for each millimetre of doubt, on a lone slice, where a vague edge lags behind a bladder that fills."""
_DOUBT_MM = 1.5
"""A slice whose edge is uncertain by this much on average has a confidence of one half."""
_SHARP_PX, _MOST_SMOOTHING_PX = 1.5, 4.0
"""In the window's pixels. An edge with less doubt than the first is not smoothed."""
_VIEWS = (np.s_[...], np.s_[..., ::-1], np.s_[..., ::-1, :], np.s_[..., ::-1, ::-1])
_LOOKS = 160
"""About how many views a study is worth. A small one is seen mirrored too, which evens out the network's errors."""
_HABIT_SHARE = 0.8
"""How much of a person's habit the outer edge takes on."""
_MOST_HABIT_MM = 0.9


@dataclass(frozen=True, eq=False)
class NetworkOutliner:
    """An `Outliner` that averages the network over some mirror images of a window."""

    network: Network
    scale: Scale
    turn: NDArray[np.float64]
    views: int
    habit_mm: float = 0.0
    """How far outside the network's edge the person draws, who gave the start."""
    steadied: ClassVar[bool] = True

    @classmethod
    def of(cls, series: Series, network: Network, *, quick: bool = False) -> Self:
        times, slices = series.voxels.shape[:2]
        views = min(max(_LOOKS // (times * slices), 1), 2 if quick else len(_VIEWS))
        return cls(network, series.scale, upright(series.affine), views)

    def following(self, examples: Sequence[tuple[Context, MaskHW]]) -> Self:
        """With the habit of these drawn outlines. People differ in where on a blurred edge they draw."""
        gaps_px = []
        for context, drawn in examples:
            if (own := self.hinted(context, drawn).whole).any():
                edge_px = masks.signed_distance_px(drawn)
                gaps_px += (masks.signed_distance_px(own) - edge_px)[np.abs(edge_px) < 1].clip(-2, 2).tolist()
        habit_mm = np.mean(gaps_px or 0) * self._pixel_mm
        return replace(self, habit_mm=float(np.clip(habit_mm, -_MOST_HABIT_MM, _MOST_HABIT_MM)))

    def outline(self, context: Context, width_mm: float) -> Section:
        section = self._look(context, context.masks, width_mm)
        if context.alone and section.confidence < _SECOND_LOOK_BELOW and section.whole.any():
            return self._look(replace(context, earlier_mask=section.whole), [section.whole], width_mm)
        return section

    def unaided(self, context: Context, near: MaskHW) -> Section:
        """What the network makes of the place `near`, when it is shown no outline."""
        return self._look(Context(context.picture, context.before, context.after), [near], 0)

    def adopt(self, context: Context, drawn: MaskHW) -> tuple[Section, MaskHW]:
        own = self.hinted(context, drawn)
        return own.with_edge(drawn, 1.0), own.whole

    def hinted(self, context: Context, drawn: MaskHW) -> Section:
        """The network's own outline of the thing that was drawn."""
        # The hint is rounded off, or the network would go along with the very detail that a person has corrected.
        rounded = cv2.GaussianBlur(drawn.astype(np.float32), (0, 0), 0.15 * np.sqrt(drawn.sum())) > 0.43
        hint = rounded if rounded.any() else drawn
        return self._look(replace(context, earlier=context.picture, earlier_mask=hint), [hint, drawn], 0)

    def log_odds(self, window: Window, context: Context) -> NDArray[np.float32]:
        """Of the whole bladder, the lumen and a growth, for each pixel of the window."""
        inputs, views = window.inputs(context), _VIEWS[: self.views]
        seen = self.network.run(np.stack([inputs[view] for view in views]))[0]
        return np.asarray(sum(each[view] for each, view in zip(seen, views, strict=True)) / len(views), np.float32)

    @property
    def _pixel_mm(self) -> float:
        return float(np.sqrt(self.scale.x_mm * self.scale.y_mm))

    def _look(self, context: Context, near: list[MaskHW], width_mm: float) -> Section:
        window = Window.about(near, self.scale, width_mm=width_mm, turn=self.turn)
        log_odds, step_mm = self.log_odds(window, context), window.shrink * self._pixel_mm
        # Near a pole any edge is vague but little is at stake, so doubt is spread round the whole bladder's girth.
        doubts_px = (1 / (1 + np.exp(np.abs(log_odds[:2]).clip(0, 30)))).sum(axis=(1, 2)) / (2 * SIDE_PX)
        doubt_mm = float(doubts_px[0] * step_mm)
        # An edge can have no finer detail than the doubt about it. Any more is noise, and would make it ragged.
        for odds, doubt_px in zip(log_odds[:2], doubts_px.tolist(), strict=True):
            if doubt_px > _SHARP_PX:
                odds[:] = cv2.GaussianBlur(odds, (0, 0), min(doubt_px, _MOST_SMOOTHING_PX))
        benefit = _BENEFIT_OF_DOUBT * min(doubt_mm, 1.5) * context.alone
        log_odds[0] += np.hypot(*np.gradient(log_odds[0])) * (_HABIT_SHARE * self.habit_mm / step_mm) + benefit
        log_odds[1] += benefit / 2

        box, within = window.boxed(context.picture.shape)
        whole, lumen, growth = parts = np.zeros((3, *context.picture.shape), bool)
        for part, odds in zip(parts, log_odds, strict=True):
            part[box] = within.paste(odds, part[box].shape, outside=-20) > 0
        solid = masks.solid_pieces(whole[box] | growth[box], np.logical_or.reduce([mask[box] for mask in near]))
        whole[box] = solid & (np.count_nonzero(solid) * self._pixel_mm**2 >= _LEAST_AREA_MM2)
        return Section(whole, lumen & whole, 1 / (1 + (doubt_mm / _DOUBT_MM) ** 2), growth & whole)
