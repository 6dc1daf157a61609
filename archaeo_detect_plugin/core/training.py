"""What the engine is told about a training run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .card import SiteClass
from .grid import Window
from .patches import Lattice

RECIPES = ("default", "karamitrou", "kazimi")
OBJECTIVES = ("autoencoder", "masked")
SIMULATED_CLASSES = (
    SiteClass("barrow", "#e6194b", compact=True, min_area_m2=12),
    SiteClass("charcoal_kiln", "#f5a300", compact=True, min_area_m2=15),
    SiteClass("bomb_crater", "#1f78ff", compact=True, min_area_m2=3),
)


class ReviewedPlace(NamedTuple):
    """A cell inside a reviewed object, half its width in cells, and its label value.

    Detection's lattice of patches starts at `lattice_top` and `lattice_left` in this scene.
    """

    scene: int
    row: int
    column: int
    radius: int
    value: int
    lattice_top: int = 0
    lattice_left: int = 0

    def lattice(self, patch_size: int) -> Lattice:
        beyond = self.radius + 2 * patch_size
        extent = Window(self.lattice_top, self.lattice_left, self.row + beyond, self.column + beyond)
        return Lattice(patch_size, extent)


@dataclass(frozen=True)
class TrainingPlan:
    """The engine carries this out as it stands. Paths are text, for JSON.

    Training ends at `epochs` or after `seconds`, whichever comes first.
    """

    checkpoint: str
    recipe: str = "default"
    epochs: int | None = None
    seconds: float | None = None
    enough_patches: int | None = None  # ends it too
    seed: int = 0
    device: str = "auto"
    objective: str = ""  # set for pretraining
    state: str = ""  # a file from which a stopped run carries on
    start_from: str = ""
    # For each class, the one of the model to start from whose output it takes over.
    takes_after: Mapping[str, str] = field(default_factory=dict)
    fine_tuning: bool = False  # at a gentle rate, since every output is trained already
    imagenet: bool = False
    imagenet_folder: str = ""
    paper_patches: int = 500
    # For each kind of SIMULATED_CLASSES, the class that it is taught as.
    simulate: Mapping[str, str] = field(default_factory=dict)
    # What the model to start from reports at this threshold is not taught as background.
    screen_at: float | None = None
    threshold: float | None = None  # None is chosen on the validation ground
    # Set when only a review's verdicts are taught: the threshold at which they must hold.
    review_threshold: float | None = None
