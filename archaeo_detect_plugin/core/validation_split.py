"""Holding out whole blocks of ground for validation."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .grid import Window
from .training_tiles import TrainingTile, span

_MOST_HELD = 0.55


@dataclass(frozen=True)
class Split:
    training: list[TrainingTile]
    validation: list[tuple[int, Window]]  # scene and block


def split_by_blocks(
    amounts: Mapping[TrainingTile, np.ndarray], side: int, share: float, most: int, seed: int
) -> Split:
    """Hold out blocks of `side` × `side` tiles: about `share` of everything, in `most` blocks at most.

    `amounts` gives how much of each class a tile holds. Blocks are taken one by one, each time the
    one that brings the held-out share of every class nearest to the aim. No class loses much more
    than half of itself to validation.
    """
    blocks: dict[TrainingTile, list[TrainingTile]] = defaultdict(list)
    for tile in sorted(amounts):
        blocks[tile.block(side)].append(tile)
    keys = list(blocks)
    order = np.random.default_rng(seed).permutation(len(keys))
    sums = np.array([sum(amounts[tile] for tile in blocks[keys[index]]) for index in order], float)
    shares = sums[:, sums.sum(0) > 0] / sums.sum(0)[sums.sum(0) > 0]
    count = min(most, max(1, round(share * len(keys))))
    held, taken = np.zeros(shares.shape[1]), []
    for turn in range(1, count + 1):
        # A random few compete each turn, or the most average blocks would win under every seed.
        allowed = [
            index for index in np.flatnonzero((held + shares <= _MOST_HELD).all(1)) if index not in taken
        ]
        rivals = allowed[turn - 1 :: count] or allowed
        if not rivals:
            break
        errors = np.square(held + shares[rivals] - share * turn / count).sum(1)
        taken.append(rivals[int(np.argmin(errors))])
        held += shares[taken[-1]]
    for column in range(shares.shape[1]):
        # A rare class may have been passed over.
        parts = np.where(
            (shares[:, column] > 0) & (held + shares <= _MOST_HELD).all(1), shares[:, column], np.inf
        )
        if held[column] == 0 and np.isfinite(parts.min()):
            fair = np.flatnonzero(np.isfinite(parts))
            taken.append(fair[np.argmin(np.abs(parts[fair] - share))])
            held += shares[taken[-1]]
    chosen = {keys[order[index]] for index in taken}
    return Split(
        [tile for key in keys if key not in chosen for tile in blocks[key]],
        [(key.scene, span(blocks[key])) for key in sorted(chosen)],
    )
