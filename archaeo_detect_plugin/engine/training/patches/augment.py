"""Varying a training patch in ways that leave its labels true."""

import math

import numpy as np
import torch
from torch.nn import functional

from ....core.card import InputRecipe
from ...simulation.sampling import log_uniform, noise

# Two directions in red, green and blue that change the colour and leave the brightness.
_CHROMA = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]])


def turned(array: np.ndarray, turn: int) -> np.ndarray:
    """One of the eight flips and quarter turns of the last two axes."""
    return np.rot90(array[..., ::-1] if turn >= 4 else array, turn % 4, (-2, -1))


def side_needed(size: int, zoom: float, angle: float) -> int:
    """The even side of a square that holds a patch zoomed and rotated so."""
    return 2 * math.ceil(size * zoom * (abs(math.cos(angle)) + abs(math.sin(angle))) / 2) + 4


def warped(
    values: np.ndarray, labels: np.ndarray, size: int, zoom: float, angle: float
) -> tuple[np.ndarray, np.ndarray]:
    """The patch at the centre of a square of `side_needed`."""
    steps = (torch.arange(size) + 0.5 - size / 2) * (2 * zoom / len(labels))
    cos, sin = steps * math.cos(angle), steps * math.sin(angle)
    grid = torch.stack([cos - sin[:, None], sin + cos[:, None]], -1)[None]
    sampled = functional.grid_sample(torch.from_numpy(values)[None], grid, align_corners=False)
    nearest = functional.grid_sample(
        torch.from_numpy(labels).float()[None, None], grid, "nearest", align_corners=False
    )
    return sampled[0].numpy(), nearest[0, 0].byte().numpy()


def vary_terrain(heights: np.ndarray, cell: float, rng: np.random.Generator) -> np.ndarray:
    """Another height of earthwork, another hillside and another survey. Never upside down."""
    heights = (heights - np.nan_to_num(np.fmin.reduce(heights, None))) * log_uniform(rng, 0.65, 1.5)
    run = np.arange(heights.shape[-1], dtype=np.float32) * cell
    east, south = rng.normal(0, 0.03, 2).tolist()
    heights += east * run + south * run[:, None]
    if rng.random() < 0.5:
        heights += log_uniform(rng, 0.005, 0.05) * noise(rng, heights.shape[1:], log_uniform(rng, 0.5, 3))
    return heights


def vary_imagery(values: np.ndarray, recipe: InputRecipe, rng: np.random.Generator) -> np.ndarray:
    """Another day, another camera: contrast, brightness, colour cast and saturation."""
    bands = len(values)
    mean, std = (np.array(row, np.float32)[:, None, None] for row in (recipe.mean, recipe.std))
    # The bands of a multispectral image are measurements, and their ratios carry the meaning.
    strength = 1.0 if bands <= 3 else 0.3
    saturation = math.exp(rng.normal(0, 0.25)) if bands == 3 else 1
    mixing = saturation * np.eye(bands) + (1 - saturation) / bands
    mixing *= np.exp(strength * (rng.normal(0, 0.2) + rng.normal(0, 0.04, (bands, 1))))
    shift = strength * (rng.normal(0, 0.3) + rng.normal(0, 0.08, (bands, 1, 1)))
    standard = np.einsum("ij,jyx->iyx", mixing.astype(np.float32), (values - mean) / std)
    return (standard + shift.astype(np.float32)) * std + mean


def vary_land_cover(values: np.ndarray, recipe: InputRecipe, rng: np.random.Generator) -> np.ndarray:
    """Another hue, haze and sharpness, for colour pictures.

    Water, soil and plants change colour from one scene to the next, so a network must learn their texture.
    """
    mean, std = (np.array(row, np.float32)[:, None, None] for row in (recipe.mean, recipe.std))
    angle = rng.uniform(0, math.tau) if rng.random() < 0.5 else rng.normal(0, 0.4)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    mixing = 1 / 3 + _CHROMA.T @ turn @ _CHROMA * math.exp(rng.normal(0, 0.5))
    values = np.einsum("ij,jyx->iyx", mixing.astype(np.float32), values)
    haze = (rng.normal(0, 0.18) + rng.normal(0, 0.08, (3, 1, 1))).astype(np.float32)
    values += haze * np.clip(mean - values, 0, 2 * std)
    if rng.random() < 0.5:
        blurred = functional.avg_pool2d(
            functional.pad(torch.from_numpy(values), (1, 1, 1, 1), "replicate"), 3, 1
        )
        values += rng.uniform(-0.7, 1) * np.nan_to_num(blurred.numpy() - values)
    if rng.random() < 0.5:
        values += rng.uniform(0, 0.08) * std * rng.standard_normal(values.shape, np.float32)
    return values
