"""The patch of terrain that features are set into. Lengths are in metres."""

import math

import numpy as np

from ...core.grid import Window
from ...core.training_tiles import BACKGROUND, IGNORE
from .profiles import step
from .sampling import noise


class TerrainPatch:
    def __init__(
        self,
        heights: np.ndarray,
        labels: np.ndarray,
        cell: float,
        undergrowth: float,
        rng: np.random.Generator,
    ) -> None:
        self.undergrowth = undergrowth
        self.heights = heights
        self.labels = labels
        self.occupied = labels != BACKGROUND
        self.cell = cell
        self.rng = rng
        self.side = heights.shape[0] * cell
        self._taken: list[tuple[float, float, float]] = []

    def free_place(self, radius: float) -> tuple[float, float] | None:
        for _ in range(4):
            x, y = self.rng.uniform(0, self.side, 2).tolist()
            if self.is_free(x, y, 1.3 * radius + 1):
                return x, y
        return None

    def is_free(self, x: float, y: float, radius: float) -> bool:
        inside = 0 <= x < self.side and 0 <= y < self.side
        return inside and all(math.hypot(x - a, y - b) > radius + other for a, b, other in self._taken)

    def take(self, spot: "Spot") -> None:
        self._taken.append((*spot.place, spot.radius))


class Spot:
    """A view of the ground around one feature. Writing to `heights` changes the patch."""

    def __init__(self, patch: TerrainPatch, place: tuple[float, float], radius: float) -> None:
        self.place, self.radius, self.rng, self.cell = place, radius, patch.rng, patch.cell
        x, y = place
        reach = 2 * radius + 3
        whole = Window(0, 0, *patch.heights.shape)
        window = Window.around(
            *(edge / patch.cell for edge in (y - reach, x - reach, y + reach, x + reach))
        ).clipped(whole)
        self.heights = patch.heights[window.within(whole)]
        self._labels = patch.labels[window.within(whole)]
        self._occupied = patch.occupied[window.within(whole)]
        self.y = (np.arange(window.top, window.bottom, dtype=np.float32)[:, None] + 0.5) * patch.cell - y
        self.x = (np.arange(window.left, window.right, dtype=np.float32)[None, :] + 0.5) * patch.cell - x
        self.distance = np.hypot(self.x, self.y)
        # Whatever is added must die away before the view ends, or its edge would show.
        self.fade = step(self.distance, reach - 0.3 * radius - 1, reach)
        self._fit_surface(patch.undergrowth)

    def _fit_surface(self, undergrowth: float) -> None:
        """Level, tilt and roughness, from a quadratic surface so that a hilltop counts as fairly smooth."""
        every = max(1, int(self.radius / self.cell / 4))
        sample = np.s_[::every, ::every]
        near = (self.distance[sample] < 1.5 * self.radius + 1) & np.isfinite(self.heights[sample])
        self.level, self.tilt, self.roughness = 0.0, (0.0, 0.0), math.inf
        # Nothing is built on a known site, or on ground that may hold one.
        if near.sum() < 16 or self._occupied[sample][near].any():
            return
        x, y = (np.broadcast_to(axis, self.heights.shape)[sample][near] for axis in (self.x, self.y))
        heights = self.heights[sample][near]
        terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], 1).astype(np.float64)
        fit = np.linalg.solve(terms.T @ terms + 1e-6 * np.eye(6), terms.T @ heights)
        self.level, self.tilt = float(fit[0]), (float(fit[1]), float(fit[2]))
        bulge = (abs(fit[3]) + abs(fit[5])) * self.radius**2
        self.roughness = math.hypot(np.std(heights - terms @ fit) + 0.25 * bulge, undergrowth)

    @property
    def steepness(self) -> float:
        return math.hypot(*self.tilt)

    def axes(self, angle: float | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Coordinates along and across a direction, by default a random one."""
        angle = self.rng.uniform(0, math.tau) if angle is None else angle
        cos, sin = math.cos(angle), math.sin(angle)
        return self.x * cos + self.y * sin, self.y * cos - self.x * sin

    def oval(self, aspect: float, wobble: float, angle: float | None = None) -> np.ndarray:
        """Distance from the centre, as 1 on an outline that is stretched and uneven."""
        along, across = self.axes(angle)
        stretch = math.sqrt(aspect)
        distance = np.hypot(along / stretch, across * stretch) / self.radius
        return distance * np.exp(wobble * self.lumps(0.35 * self.radius))

    def lumps(self, grain: float) -> np.ndarray:
        return noise(self.rng, self.heights.shape, grain / self.cell)

    def add(self, relief: np.ndarray) -> None:
        self.heights += relief * self.fade

    def flatten(self, weight: np.ndarray, tilt_kept: float = 0.0, rise: float = 0.0) -> None:
        """Blend the ground towards a plane through the centre."""
        plane = self.level + rise + tilt_kept * (self.tilt[0] * self.x + self.tilt[1] * self.y)
        self.add((plane - self.heights) * weight)

    def label(self, distance: np.ndarray, value: int) -> None:
        """Label inside the outline, leave its doubtful rim out, and keep a gap to a neighbour."""
        rim = max(0.1, 0.8 * self.cell / self.radius)
        near = distance < 1 + rim
        other = (self._labels != BACKGROUND) & near
        self._labels[near] = IGNORE
        self._labels[distance < 1 - rim] = value
        self._labels[other] = BACKGROUND
