"""The registry of segmentation networks: all that is known of each without loading torch.

To add a network or an encoder, write its module in `engine/networks` and list it in `NETWORKS`.
"""

from dataclasses import dataclass

# In a repository of the model hub, or in a folder that the user gives in its place.
WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class TrainingEffort:
    """Many small steps teach more than a few large ones in the same time on a CPU.

    Validation runs after every epoch, so a slow network gets fewer `validation_squares` of 512 × 512 cells.
    """

    batch_cells: int
    steps_per_epoch: int
    learning_rate: float
    validation_squares: int


@dataclass(frozen=True)
class NetworkSpec:
    """Model cards store `architecture` and `encoder`, and users choose by them, so neither may change.

    `module` is the one in `engine/networks` that builds it.
    `imagenet_weights` is the repository at huggingface.co that holds weights for its encoder.
    `is_tuned_for_cpu` says that some of its convolutions are rewritten before it runs on a CPU.
    `cpu_batch_factor` enlarges the batches of a network whose many weights are laid out anew for each.
    """

    architecture: str
    encoder: str | None
    title: str
    module: str
    effort: TrainingEffort
    imagenet_weights: str = ""
    is_tuned_for_cpu: bool = False
    cpu_batch_factor: int = 1


def _resnet(depth: int, validation_squares: int) -> NetworkSpec:
    return NetworkSpec(
        "deeplabv3plus",
        f"resnet{depth}",
        f"DeepLabv3+ with the ResNet-{depth} encoder",
        "resnet",
        TrainingEffort(2 * 256**2, 30, 2e-3, validation_squares),
        imagenet_weights=f"timm/resnet{depth}.a1_in1k",
        is_tuned_for_cpu=True,
        cpu_batch_factor=2,
    )


# Dialogs list them in this order.
NETWORKS = (
    NetworkSpec(
        "deeplabv3plus",
        "slim",
        "DeepLabv3+ with the slim encoder",
        "slim",
        TrainingEffort(4 * 256**2, 50, 5e-3, 48),
    ),
    _resnet(18, validation_squares=12),
    _resnet(34, validation_squares=12),
    _resnet(50, validation_squares=8),
    NetworkSpec("segnet", None, "SegNet", "segnet", TrainingEffort(256**2, 10, 1e-3, 3)),
    NetworkSpec("simplenet", None, "SimpleNet", "simplenet", TrainingEffort(2 * 256**2, 100, 5e-3, 48)),
)
DEFAULT_NETWORK = NETWORKS[0]
ARCHITECTURES = tuple(dict.fromkeys(spec.architecture for spec in NETWORKS))
ENCODERS = tuple(dict.fromkeys(spec.encoder for spec in NETWORKS if spec.encoder))


def find_network(architecture: str, encoder: str | None) -> NetworkSpec:
    """The encoder counts only where the architecture has a choice of them."""
    for spec in NETWORKS:
        if spec.architecture == architecture and spec.encoder in (None, encoder):
            return spec
    raise KeyError((architecture, encoder))


def encoders_of(architecture: str) -> list[str | None]:
    """What a card may name as the encoder: None alone where there is no choice."""
    return [spec.encoder for spec in NETWORKS if spec.architecture == architecture] or [None]
