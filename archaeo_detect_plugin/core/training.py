"""What the engine is told about a training run."""

from collections.abc import Sequence
from dataclasses import dataclass

from .card import SiteClass

RECIPES = ("default", "karamitrou", "kazimi")
OBJECTIVES = ("autoencoder", "masked")
SIMULATED_CLASSES = (
    SiteClass("barrow", "#e6194b", compact=True, min_area_m2=12),
    SiteClass("charcoal_kiln", "#f5a300", compact=True, min_area_m2=15),
    SiteClass("bomb_crater", "#1f78ff", compact=True, min_area_m2=3),
)


@dataclass(frozen=True)
class TrainingPlan:
    """Training ends at `epochs` or after `seconds`, whichever comes first. Paths are text, for JSON."""

    checkpoint: str
    recipe: str = "default"
    epochs: int | None = None
    seconds: float | None = None
    seed: int = 0
    device: str = "auto"
    simulate: Sequence[str] = ()  # names of SIMULATED_CLASSES
    screen: bool = False  # leave out the ground where the model to start from sees a site
    threshold: float | None = None  # None is chosen on the validation ground
    objective: str = ""  # set for pretraining
    state: str = ""  # a file from which a stopped run carries on
    start_from: str = ""
    imagenet: bool = False
    imagenet_folder: str = ""
    paper_patches: int = 500
