"""What the engine is told about a training run."""

from dataclasses import dataclass

RECIPES = ("default", "karamitrou")


@dataclass(frozen=True)
class TrainingPlan:
    """Training ends at `epochs` or after `seconds`, whichever comes first. Paths are text, for JSON."""

    checkpoint: str
    recipe: str = "default"
    epochs: int | None = None
    seconds: float | None = None
    seed: int = 0
    device: str = "auto"
    simulate: bool = False
    start_from: str = ""
    imagenet: bool = False
    imagenet_folder: str = ""
    paper_patches: int = 500
