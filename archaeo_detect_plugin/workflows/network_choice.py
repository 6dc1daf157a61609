"""What a training run is asked for, and the network and input that follow from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..core.card import InputRecipe, ModelCard, read_card
from ..core.errors import UserError
from ..core.progress import Progress
from ..core.training import TrainingPlan
from ..geo.source import Source
from .recipe import input_recipe

FIRST_WEIGHTS = ("auto", "bundled", "random")


@dataclass(frozen=True)
class TrainSettings:
    """None and `auto` are worked out from the rasters and labels, or taken from `plan.start_from`."""

    plan: TrainingPlan
    python: Path
    architecture: str = "deeplabv3plus"
    encoder: str = "slim"
    patch_size: int | None = None
    cell_size_m: float | None = None
    input_kind: str = "auto"
    class_kind: str = "auto"
    first_weights: str = "auto"
    from_review: bool = False
    versions: Mapping[str, str] = field(default_factory=dict)
    proxy: Mapping[str, str] = field(default_factory=dict)

    @property
    def start(self) -> ModelCard | None:
        return read_card(Path(self.plan.start_from)) if self.plan.start_from else None

    @property
    def has_default_network(self) -> bool:
        return (self.architecture, self.encoder) == (TrainSettings.architecture, TrainSettings.encoder)


def network_for(settings: TrainSettings) -> tuple[str, str | None]:
    """Architecture and encoder."""
    asked = settings.architecture, settings.encoder if settings.architecture == "deeplabv3plus" else None
    if (start := settings.start) is None:
        if settings.plan.imagenet and asked[1] in (None, "slim"):
            raise UserError(
                "ImageNet weights exist only for DeepLabv3+ with a ResNet encoder. Set ENCODER to "
                "resnet18, or do without them."
            )
        return asked
    if start.input.is_spectral:
        raise UserError("A spectral classifier cannot be fine-tuned. Train it again with more labels.")
    if settings.plan.imagenet:
        raise UserError("Start from a model or from ImageNet weights, not from both.")
    own = start.architecture, start.encoder
    if asked != own and not settings.has_default_network:
        raise UserError(
            f"The model to start from is a {' '.join(filter(None, own))}. Leave ARCHITECTURE and ENCODER at "
            "their defaults, or start from another."
        )
    return own


def input_for(sources: Sequence[Source], settings: TrainSettings, progress: Progress) -> InputRecipe:
    start = settings.start
    return start.input if start else input_recipe(sources, settings.input_kind, progress)
