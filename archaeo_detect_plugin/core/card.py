"""The model card: the JSON in a model file's header that says how to use the weights."""

import json
import re
import struct
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .errors import UserError
from .networks import ARCHITECTURES, NetworkSpec, encoders_of, find_network

FORMAT_VERSION = 1
CARD_KEY = "archaeo_detect"
SPECTRAL_METHODS = ("mlp", "likelihood")
BY_EXAMPLE = "by_example"
# A search by example has no patches. This size lays its blocks multiples of 256 cells apart, so that
# neighbouring blocks have their features in the same places.
BY_EXAMPLE_PATCH_SIZE = 272
PATCH_SIZES = (64, 256)
COLOURS = ("#e6194b", "#3cb44b", "#1f78ff", "#f5a300", "#911eb4", "#00b8c4", "#f032e6", "#9a6324")
MAX_BANDS = 256
# As a deviation, this brings any value of a band to 0.
CONSTANT_BAND = 1e30
MAX_CLASSES = 64
MAX_HIDDEN_UNITS = 512
MAX_HEADER_BYTES = 16 * 2**20


@dataclass(frozen=True)
class SiteClass:
    """A compact class is counted in objects, like mounds. Any other is mapped in areas."""

    name: str
    colour: str
    compact: bool
    min_area_m2: float = 0.0

    def __post_init__(self) -> None:
        _require(isinstance(self.name, str) and 0 < len(self.name) <= 200, "class name")
        _require(re.fullmatch("#[0-9a-fA-F]{6}", self.colour) is not None, "class colour")
        _require(isinstance(self.compact, bool), "compact flag")
        _require(_is_number(self.min_area_m2, 0, 1e9), "minimum area")


@dataclass(frozen=True)
class InputRecipe:
    """Terrain becomes relief channels. Imagery is standardised by `mean` and `std`, band by band.

    `full_scale` is the brightest value that the training imagery's bit depth could hold.
    Spectra are standardised too: `window` cells square, from `band_numbers` of an image with `scene_bands`.
    A `ranked` window is given to the MLP in the order of its values.
    Imagery that is `lit` from one side, as a hillshade is, means something else when it is turned.
    """

    kind: str
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    full_scale: float = 255
    band_numbers: tuple[int, ...] = ()
    scene_bands: int = 0
    window: int = 1
    ranked: bool = False
    lit: bool = False

    def __post_init__(self) -> None:
        _require(self.kind in ("terrain", "imagery", "spectra"), "input kind")
        numbers = self.band_numbers
        numbered_bands = len(self.mean) if self.is_spectral else 0
        _require(len(numbers) == numbered_bands and type(self.scene_bands) is int, "band count")
        _require(
            all(type(number) is int and 0 < number <= self.scene_bands for number in numbers), "band number"
        )
        windows = (1, 3) if self.is_spectral else (1,)
        _require(type(self.window) is int and self.window in windows, "window")
        _require(self.ranked in (False, self.window == 3), "window")
        _require(self.lit in (False, self.kind == "imagery"), "lighting")
        _require(len(self.mean) == len(self.std) and 0 < self.bands <= MAX_BANDS, "band count")
        _require(all(_is_number(mean, -1e30, 1e30) for mean in self.mean), "band mean")
        _require(all(_is_number(std, 1e-30, 1e30) for std in self.std), "band deviation")
        _require(_is_number(self.full_scale, 1, 65535), "full scale")

    @property
    def is_terrain(self) -> bool:
        return self.kind == "terrain"

    @property
    def is_spectral(self) -> bool:
        return self.kind == "spectra"

    @property
    def bands(self) -> int:
        return 1 if self.is_terrain else len(self.mean)


@dataclass(frozen=True)
class ModelCard:
    """The network's output 0 is background, and output `i + 1` is `classes[i]`. A pretrained model
    has no classes: it rebuilds its input, and only serves to start training from. A spectral
    classifier has no background, and runs on an image's own cells whatever `cell_size_m` says.

    Models get shared and site locations are confidential, so nothing here may hold a
    coordinate or a local path.
    """

    architecture: str
    encoder: str | None
    patch_size: int
    cell_size_m: float
    input: InputRecipe
    classes: tuple[SiteClass, ...]
    threshold: float = 0.5
    scores: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    hidden_units: int = 0

    @property
    def sees_any_way_up(self) -> bool:
        """Relief has no direction, and the default recipe turns the patches of imagery that has none."""
        return self.input.is_terrain or (self.training.get("recipe") == "default" and not self.input.lit)

    @property
    def is_by_example(self) -> bool:
        """A saved search by example, which compares pretrained features and was never trained."""
        return self.architecture == BY_EXAMPLE

    @property
    def network(self) -> NetworkSpec:
        """A spectral classifier has none, nor has a search by example."""
        return find_network(self.architecture, self.encoder)

    def __post_init__(self) -> None:
        _require(
            self.architecture
            in (SPECTRAL_METHODS if self.input.is_spectral else (*ARCHITECTURES, BY_EXAMPLE)),
            "architecture",
        )
        least_units = 1 if self.architecture == "mlp" else 0
        _require(
            type(self.hidden_units) is int and least_units <= self.hidden_units <= MAX_HIDDEN_UNITS, "size"
        )
        _require(self.architecture == "mlp" or not self.input.ranked, "window")
        _require(self.encoder in encoders_of(self.architecture), "encoder")
        patch_sizes = (BY_EXAMPLE_PATCH_SIZE,) if self.is_by_example else PATCH_SIZES
        _require(type(self.patch_size) is int and self.patch_size in patch_sizes, "patch size")
        _require(_is_number(self.cell_size_m, 0.05 if self.input.is_terrain else 0.001, 1000), "cell size")
        names = {site_class.name for site_class in self.classes}
        _require(len(names) == len(self.classes) <= MAX_CLASSES, "list of classes")
        _require(_is_number(self.threshold, 0.01, 1), "threshold")
        _require(isinstance(self.scores, dict) and isinstance(self.training, dict), "record")
        simulated = self.training.get("simulated", [])
        _require(isinstance(simulated, list) and all(isinstance(name, str) for name in simulated), "record")
        _require(
            all(isinstance(self.training.get(key, ""), str) for key in ("recipe", "objective")), "record"
        )

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> "ModelCard":
        """Raises ValueError, with a reason that a user can read."""
        try:
            fields = json.loads(text)
            version = fields.pop("format_version")
            if type(version) is int and version > FORMAT_VERSION:
                raise ValueError(f"it has the newer format {version}, so update Archaeo Detect")
            _require(version == FORMAT_VERSION, "format version")
            recipe: dict[str, Any] = {
                name: tuple(value) if isinstance(value, list) else value
                for name, value in fields.pop("input").items()
            }
            return cls(
                input=InputRecipe(**recipe),
                classes=tuple(SiteClass(**entry) for entry in fields.pop("classes")),
                **fields,
            )
        except (json.JSONDecodeError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError("the description inside it is damaged") from error


def read_card(path: Path) -> ModelCard:
    """Read the card of a .safetensors model file, without torch."""
    try:
        return ModelCard.from_json(read_metadata(path)[CARD_KEY])
    except OSError as error:
        raise UserError(f"Cannot open the model {path}: {error.strerror}.") from error
    except ValueError as error:
        raise UserError(
            f"Cannot use the model {path.name}: {error}. "
            "Choose another model file, or leave the model empty to use the bundled one."
        ) from error


def read_metadata(path: Path) -> dict[str, str]:
    """The texts in a model file's header, among them its card. Raises ValueError if it has none."""
    with path.open("rb") as file:
        try:
            (length,) = struct.unpack("<Q", file.read(8))
            header = json.loads(file.read(min(length, MAX_HEADER_BYTES)))
            return {**header["__metadata__"], CARD_KEY: str(header["__metadata__"][CARD_KEY])}
        except (struct.error, ValueError, KeyError, TypeError, RecursionError) as error:
            raise ValueError("it is damaged, or is not an Archaeo Detect model") from error


def _is_number(value: object, least: float, most: float) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and least <= value <= most


def _require(condition: bool, what: str) -> None:
    if not condition:
        raise ValueError(f"the description inside it has an invalid {what}")
