"""The relief visualisations on offer. Radii and stretches are the Relief Visualization Toolbox's."""

from typing import NamedTuple

MOST_RADIUS_CELLS = 200


class Visualisation(NamedTuple):
    """`stretch` is the values shown as black and as white."""

    title: str
    radius_cells: int
    stretch: tuple[float, float]
    bands: int = 1
    uses_radius: bool = True


VISUALISATIONS = {
    "skyview": Visualisation("Sky-view factor", 10, (0.7, 1)),
    "vat": Visualisation("VAT", 10, (0, 1)),
    "hillshade": Visualisation("Hillshade", 2, (0, 1), uses_radius=False),
    "multihillshade": Visualisation("Multi-direction hillshade", 2, (0, 1), bands=3, uses_radius=False),
    "slope": Visualisation("Slope", 2, (50, 0), uses_radius=False),
    "localrelief": Visualisation("Local relief", 20, (-1, 1)),
    "openness": Visualisation("Positive openness", 10, (68, 93)),
    "negativeopenness": Visualisation("Negative openness", 10, (95, 60)),
    "dominance": Visualisation("Local dominance", 20, (0.5, 1.8)),
}


class ReliefParameters(NamedTuple):
    """How to draw a visualisation. Angles are degrees: the sun's bearing from north, and its height."""

    name: str
    cell_size_m: float
    radius_cells: int
    directions: int = 16
    azimuth: float = 315
    elevation: float = 35

    @property
    def context(self) -> int:
        """How far beyond a cell it looks."""
        return self.radius_cells + 1
