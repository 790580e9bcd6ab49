"""Dynamic programming for one line, or two near-parallel ones, across a map of costs (Akkus 2020, equations 1 and 3).

Maps are (columns, rows): a line takes one row in each column. A move multiplies the cost of the node that it
reaches by a factor, as in the paper, and adds a toll, which keeps a line smooth where the costs are near zero.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

CostsCR = NDArray[np.float32]
Rows = NDArray[np.int64]

_BARRED = 1e20
"""The cost of a node that no line may take. Infinity cannot be multiplied by zero."""


@dataclass(frozen=True)
class Moves:
    """What it costs a line to move by δ rows between columns: the node's cost × (1 + factor |δ|) + toll |δ|."""

    reach: int
    factor: float = 0.0
    toll: float = 0.0


@dataclass(frozen=True)
class PairMoves:
    """What it costs two lines to move by δ₁ and δ₂ rows, each at most one.

    The node's cost × (1 + factor)^(|δ₁| + |δ₂|) × (1 + gap_factor |δ₁ − δ₂|), plus the tolls for the same steps.
    """

    factor: float = 0.0
    gap_factor: float = 0.0
    toll: float = 0.0
    gap_toll: float = 0.0

    @cached_property
    def tables(self) -> tuple[CostsCR, CostsCR]:
        """The factor and the toll for each (δ₁, δ₂)."""
        step1, step2 = np.mgrid[-1:2, -1:2]
        travel, widening = np.abs(step1) + np.abs(step2), np.abs(step1 - step2)
        factors = (1 + self.factor) ** travel * (1 + self.gap_factor * widening)
        return factors.astype(np.float32), (self.toll * travel + self.gap_toll * widening).astype(np.float32)


def search_line(costs: CostsCR, moves: Moves, *, closed: bool = False) -> Rows:
    """The cheapest line's row in each column. A closed line ends within reach of where it began."""
    steps = np.abs(np.arange(-moves.reach, moves.reach + 1))[None]

    def search(nodes: CostsCR) -> Rows:
        return _cheapest_path(nodes[:, None].astype(np.float64), 1.0 + moves.factor * steps, moves.toll * steps)[1]

    if not closed:
        return search(costs)
    # A line that has already gone round once has forgotten its start, so its row there is the one to close on.
    seam = search(np.concatenate([costs, costs]))[len(costs)]
    pinned = np.concatenate([costs, costs[:1]])
    pinned[np.ix_([0, -1], np.arange(costs.shape[1]) != seam)] = _BARRED
    return search(pinned)[:-1]


def search_pair(first: CostsCR, second: CostsCR, moves: PairMoves, *, min_gap: int, max_gap: int) -> tuple[Rows, Rows]:
    """The cheapest two lines, the second's row being from `min_gap` to `max_gap` more than the first's."""
    gaps = np.arange(second.shape[1]) - np.arange(first.shape[1])[:, None]
    barred = (gaps < min_gap) | (gaps > max_gap)
    if barred.all():
        raise ValueError(f"no two lines {min_gap} to {max_gap} rows apart fit in {first.shape[1]} rows")
    nodes = first[:, :, None] + second[:, None]
    nodes += barred * np.float32(_BARRED)
    return _cheapest_path(nodes, *moves.tables)


def _cheapest_path(
    nodes: NDArray[np.floating], factors: NDArray[np.floating], tolls: NDArray[np.number]
) -> tuple[Rows, Rows]:
    """Through one node of each column's grid. `factors` and `tolls` are laid out like the nodes round the one reached.

    The grids have a barred border and are flattened, so that each column takes a few long runs of arithmetic.
    """
    (columns, height, width), (down, across) = nodes.shape, (size // 2 for size in factors.shape)
    stride = width + 2 * across
    grids = np.full((columns, height + 2 * down + 1, stride), _BARRED, nodes.dtype)
    grids[:, down : down + height, across : across + width] = nodes
    flat, count = grids.reshape(columns, -1), height * stride
    totals = flat[:, down * stride + across :][:, :count]
    # For each column, move and node, the total at the node that the move comes from. It is a view of `totals`.
    steps = [step * flat.itemsize for step in (flat.shape[1], stride, 1, 1)]
    origins = np.ndarray((columns, *factors.shape, count), flat.dtype, flat, strides=steps)
    surcharges = (factors - 1)[..., None] if (factors != 1).any() else None
    own = totals.copy() if surcharges is not None else totals
    every_toll = np.repeat(tolls[..., None].astype(nodes.dtype), count, axis=2)
    for column in range(1, columns):
        arriving = origins[column - 1] + every_toll
        if surcharges is not None:
            arriving += surcharges * own[column]
        totals[column] += np.minimum.reduce(arriving, axis=(0, 1))
    path = [int(totals[-1].argmin())]
    for column in range(columns - 1, 0, -1):
        arriving = origins[column - 1, :, :, path[-1]] + tolls
        if surcharges is not None:
            arriving += surcharges[..., 0] * own[column, path[-1]]
        step_down, step_across = divmod(int(arriving.argmin()), 2 * across + 1)
        path.append(path[-1] + (step_down - down) * stride + step_across - across)
    return np.divmod(np.array(path[::-1], np.int64), stride)
