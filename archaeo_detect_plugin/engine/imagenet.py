"""Weights that were pretrained on ImageNet: finding, fetching and reading them."""

from collections.abc import Callable, Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from ..core.errors import UserError
from ..core.networks import WEIGHTS_FILE, NetworkSpec


def weights_at_hand(spec: NetworkSpec, folder: Path | None) -> Path:
    """In the folder, or else in the model hub's cache on this computer. Nothing is fetched."""
    if folder:
        return folder / WEIGHTS_FILE
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(spec.imagenet_weights, WEIGHTS_FILE)
    if not isinstance(path, str):
        raise UserError(
            "The pretrained weights for comparing sites are not on this computer. Run “Install the engine” "
            "(archaeo:installengine), which fetches them."
        )
    return Path(path)


def weights_from_hub(spec: NetworkSpec) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        # No revision is pinned: the file holds only numbers, whose shapes are checked.
        return Path(hf_hub_download(spec.imagenet_weights, WEIGHTS_FILE))  # nosec B615
    except Exception as error:  # the hub's client raises many kinds, and they change between releases
        raise UserError(f"The ImageNet weights could not be downloaded. {_by_hand(spec)}") from error


def load_imagenet(path: Path, spec: NetworkSpec, load: Callable[[Mapping[str, Tensor]], None]) -> None:
    try:
        load(load_file(path))
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise UserError(
            f"{path} is missing, or does not hold weights for {spec.encoder}. {_by_hand(spec)}"
        ) from error


def _by_hand(spec: NetworkSpec) -> str:
    return (
        f"Download {WEIGHTS_FILE} from huggingface.co/{spec.imagenet_weights}, and give its folder as "
        "IMAGENET_FOLDER."
    )
