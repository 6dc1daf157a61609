"""What a training run is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...core.networks import DEFAULT_NETWORK, NetworkSpec, find_network

FIRST_WEIGHTS = ("auto", "bundled", "random")
DEFAULT_MINUTES = 10


@dataclass(frozen=True)
class ReviewSource:
    """The search whose result was reviewed, as far as its layer tells.

    `classes` are those of the candidates that were not accepted, which a model gave them. With
    `knows_ground`, the searched ground comes with the labels.
    """

    model: Path | None = None
    model_digest: str = ""
    threshold: float | None = None
    classes: frozenset[str] = frozenset()
    knows_ground: bool = False


@dataclass(frozen=True)
class TrainSettings:
    """None and `auto` are worked out from the rasters, the labels and the model to start from."""

    python: Path
    checkpoint: Path
    recipe: str = "default"
    objective: str = ""  # set for pretraining
    paper_patches: int = 500
    epochs: int | None = None
    minutes: float | None = None
    seed: int = 0
    device: str = "auto"
    state: Path | None = None  # a file from which a stopped run carries on
    architecture: str = DEFAULT_NETWORK.architecture
    encoder: str | None = DEFAULT_NETWORK.encoder
    patch_size: int | None = None
    cell_size_m: float | None = None
    input_kind: str = "auto"
    class_kind: str = "auto"
    first_weights: str = "auto"
    start_from: Path | None = None
    imagenet: bool = False
    imagenet_folder: Path | None = None
    simulate: tuple[str, ...] = ()
    surveyed: bool = False  # the user has said on which ground every site is labelled
    review: ReviewSource | None = None  # set when the labels are a review
    versions: Mapping[str, str] = field(default_factory=dict)
    proxy: Mapping[str, str] = field(default_factory=dict)

    @property
    def network(self) -> NetworkSpec:
        return find_network(self.architecture, self.encoder)

    @property
    def has_default_network(self) -> bool:
        return self.network == DEFAULT_NETWORK

    @property
    def leaves_start_open(self) -> bool:
        """Whether nothing that was asked for says which weights to start from."""
        named = self.start_from or self.imagenet or self.first_weights != "auto"
        return not named and self.recipe == "default" and not self.objective and self.has_default_network
