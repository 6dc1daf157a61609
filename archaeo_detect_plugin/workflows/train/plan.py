"""The one place where a training run is decided. It reads no file, and nothing alters its plan afterwards."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...core.card import InputRecipe, ModelCard, SiteClass
from ...core.errors import UserError
from ...core.inventory import BACKGROUND_CLASS, ONLY_CLASS, class_key
from ...core.reporting import outline_probability
from ...core.training import SIMULATED_CLASSES, TrainingPlan
from ...geo.vector.labels import Label
from .classes import Note, plan_classes, sites_by_class, widest_m
from .settings import DEFAULT_MINUTES, TrainSettings
from .starting_model import Model

# An object this wide still has ground around it in a 64-cell patch.
_SMALL_OBJECT_CELLS = 32
_SIMULATION_CELL_M = 0.5
_SIMULATION_CELLS_M = (0.25, 2)
# With so few sites, longer fine-tuning learns them by heart, and too few are held out to set a threshold.
_FEW_SITES, _PATCHES_A_SITE, _LEAST_PATCHES = 100, 40, 1200
_PATCHES_A_VERDICT, _LEAST_FOR_A_REVIEW = 120, 2400
# In a review, fewer than this under a new name are exceptions, and not the user's word for a class.
_LEAST_TO_RENAME = 3
_ONLY_NEAR_VERDICTS = (
    "Only the surroundings of the reviewed objects are taught as background, since you may not have seen "
    "the rest. If you have marked every site in some area, give it as the surveyed area (SURVEYED)."
)


@dataclass(frozen=True)
class TrainingData:
    """What the rasters and labels have shown. `labels` holds each object once, in metres.

    By class key, `like_start` gives the class that the model to start from takes those labels for, and
    `like_simulated` the kind of simulated site that they are.
    """

    input: InputRecipe
    own_cell_m: float
    labels: Sequence[Label] = ()
    like_start: Mapping[str, str] = field(default_factory=dict)
    like_simulated: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Planned:
    """`class_of` names the model's class for each class key of the labels.

    With `only_near_verdicts`, no ground but that around a verdict is taught as background.
    """

    card: ModelCard
    plan: TrainingPlan
    class_of: Mapping[str, str]
    only_near_verdicts: bool
    notes: Sequence[Note]


def plan_training(settings: TrainSettings, data: TrainingData, start: Model | None) -> Planned:
    first = start.card if start else None
    cell = _cell_size(settings, data, first)
    _check_simulation(settings, data.input, cell)
    verdicts_only = _teaches_verdicts_only(settings, first, cell)
    if verdicts_only and first:
        given = first.classes
    else:
        given = tuple(entry for entry in SIMULATED_CLASSES if entry.name in settings.simulate)
    if not settings.objective and not given and not sites_by_class(data.labels):
        raise UserError(_why_no_sites(settings, data))
    local_names = _local_names(settings, data, given, verdicts_only)
    classes, class_of, notes = plan_classes(
        data.labels, cell, settings.class_kind, first.classes if first else (), given, local_names
    )
    # The given classes come first, under their own names or the user's.
    renamed = {old.name: new.name for old, new in zip(given, classes, strict=False)}
    takes_after = _takes_after(classes, renamed, data.like_start, first)
    trained = bool(classes) and len(takes_after) == len(classes) and settings.recipe == "default"
    enough = _enough_patches(settings, data, classes, verdicts_only) if trained or verdicts_only else None
    unlabelled = not data.labels and bool(first and first.training.get("simulated"))
    keeps_threshold = bool(enough) or (trained and unlabelled) or bool(settings.review and takes_after)
    screens = bool(first and first.classes and first.cell_size_m == cell) and _may_hide_sites(settings, data)
    plan = TrainingPlan(
        str(settings.checkpoint),
        recipe=settings.recipe,
        epochs=settings.epochs,
        seconds=_seconds(settings),
        enough_patches=enough,
        seed=settings.seed,
        device=settings.device,
        objective=settings.objective,
        state=str(settings.state or ""),
        start_from=str(start.path) if start else "",
        takes_after=takes_after,
        fine_tuning=trained,
        imagenet=settings.imagenet,
        imagenet_folder=str(settings.imagenet_folder or ""),
        paper_patches=settings.paper_patches,
        simulate=_practice_sites(data.input, classes, cell) if verdicts_only else renamed,
        screen_at=_screening_threshold(settings, first) if first and screens and not verdicts_only else None,
        threshold=first.threshold if first and keeps_threshold else None,
        review_threshold=_review_threshold(settings, first) if first and verdicts_only else None,
    )
    record: dict[str, object] = {"start": _described(settings, start), "versions": dict(settings.versions)}
    if not settings.objective:
        record |= {
            "recipe": settings.recipe,
            "labels": _described_labels(data.labels),
            "surveyed_only": settings.surveyed or bool(settings.review),
            "verdicts_only": verdicts_only,
            "simulated": list(first.training.get("simulated", ()) if verdicts_only and first else renamed),
            "threshold_inherited": plan.threshold is not None,
        }
    size = settings.patch_size or _patch_size(settings, first, classes, data.labels, cell)
    card = ModelCard(*network_for(settings, first), size, cell, data.input, classes, training=record)
    # Unless a model points out the candidates that the search dropped, other ground may be full of them.
    knows_background = settings.surveyed or bool(screens and settings.review and settings.review.knows_ground)
    only_near_verdicts = bool(settings.review) and not verdicts_only and not knows_background
    if only_near_verdicts:
        notes.append(Note(_ONLY_NEAR_VERDICTS, is_warning=True))
    return Planned(card, plan, class_of, only_near_verdicts, notes)


def network_for(settings: TrainSettings, first: ModelCard | None) -> tuple[str, str | None]:
    """Architecture and encoder."""
    asked = settings.network.architecture, settings.network.encoder
    if first is None:
        if settings.imagenet and not settings.network.imagenet_weights:
            raise UserError(
                "ImageNet weights exist only for DeepLabv3+ with a ResNet encoder. Set ENCODER to "
                "resnet18, or do without them."
            )
        return asked
    if settings.imagenet:
        raise UserError("Start from a model or from ImageNet weights, not from both.")
    own = first.architecture, first.encoder
    if asked != own and not settings.has_default_network:
        raise UserError(
            f"The model to fine-tune is a {' '.join(filter(None, own))}. Leave ARCHITECTURE and ENCODER at "
            "their defaults, or choose another model."
        )
    return own


def _cell_size(settings: TrainSettings, data: TrainingData, first: ModelCard | None) -> float:
    if settings.cell_size_m:
        return settings.cell_size_m
    if first:
        return first.cell_size_m
    return _SIMULATION_CELL_M if settings.simulate else data.own_cell_m


def _can_simulate(recipe: InputRecipe, cell: float) -> bool:
    least, most = _SIMULATION_CELLS_M
    return recipe.is_terrain and least <= cell <= most


def _check_simulation(settings: TrainSettings, recipe: InputRecipe, cell: float) -> None:
    if not settings.simulate:
        return
    if not recipe.is_terrain:
        raise UserError(
            "Sites can be simulated only in the heights of a terrain model, not in an image or a picture "
            "of relief."
        )
    if not _can_simulate(recipe, cell):
        least, most = _SIMULATION_CELLS_M
        raise UserError(
            f"Simulated sites need cells of {least:g} to {most:g} m, not {cell:g} m. Change the cell size "
            "(CELL_SIZE)."
        )
    if settings.recipe != "default":
        raise UserError(
            f"The {settings.recipe} recipe learns from labels alone. Use the default one with SIMULATE."
        )


def _teaches_verdicts_only(settings: TrainSettings, first: ModelCard | None, cell: float) -> bool:
    """Whether only the verdicts are taught, and the first model's own answers everywhere else."""
    if not (settings.review and first and first.classes and settings.recipe == "default"):
        return False
    return first.cell_size_m == cell and set(settings.simulate) <= set(first.training.get("simulated", ()))


def _why_no_sites(settings: TrainSettings, data: TrainingData) -> str:
    if settings.review and any(label.key == BACKGROUND_CLASS for label in data.labels):
        return (
            "The review has only rejections, which can correct a model but cannot make one. Give the model "
            "that found these candidates as the model to fine-tune (START_FROM), and leave the network, the "
            "cell size and the recipe at their defaults."
        )
    return (
        "No labelled site lies over the raster. Check that the labels show on it in QGIS, and the CRS of "
        "both."
    )


def _local_names(
    settings: TrainSettings, data: TrainingData, given: Sequence[SiteClass], verdicts_only: bool
) -> dict[str, str]:
    """For a given class that the labels call something else, the key of that name.

    Left as two classes, the same mounds would be barrows in some patches and `Grabhügel` in others.
    """
    counts = Counter({key: len(members) for key, members in sites_by_class(data.labels).items()})
    if given and list(counts) == [ONLY_CLASS] and not verdicts_only:
        if len(given) > 1:
            raise UserError(
                "The labels do not say which of these classes they belong to: "
                f"{', '.join(settings.simulate)}. Choose a class field (CLASS_FIELD), or simulate only "
                "their kind of site (SIMULATED_CLASSES)."
            )
        return {given[0].name: ONLY_CLASS}
    likeness = data.like_start if verdicts_only else data.like_simulated
    unused = [entry.name for entry in given if class_key(entry.name) not in counts]
    names: dict[str, str] = {}
    for key, count in counts.most_common():
        if likeness.get(key) in unused and (count >= _LEAST_TO_RENAME or not verdicts_only):
            names.setdefault(likeness[key], key)
    return names


def _takes_after(
    classes: Sequence[SiteClass],
    renamed: Mapping[str, str],
    likeness: Mapping[str, str],
    first: ModelCard | None,
) -> dict[str, str]:
    earlier = {class_key(entry.name): entry.name for entry in first.classes} if first else {}
    formerly = {new: old for old, new in renamed.items()}
    pairs = {}
    for entry in classes:
        names = entry.name, formerly.get(entry.name, ""), likeness.get(class_key(entry.name), "")
        if known := [earlier[class_key(name)] for name in names if class_key(name) in earlier]:
            pairs[entry.name] = known[0]
    return pairs


def _enough_patches(
    settings: TrainSettings, data: TrainingData, classes: Sequence[SiteClass], verdicts_only: bool
) -> int | None:
    """For a model that is trained already. None takes all the time allowed."""
    sites = sum(map(len, sites_by_class(data.labels).values()))
    if verdicts_only:
        rejected = sum(label.key == BACKGROUND_CLASS for label in data.labels)
        return max(_LEAST_FOR_A_REVIEW, _PATCHES_A_VERDICT * (sites + rejected))
    small_earthworks = data.input.is_terrain and all(entry.compact for entry in classes)
    if small_earthworks and not settings.simulate and sites < _FEW_SITES:
        return max(_LEAST_PATCHES, _PATCHES_A_SITE * sites)
    return None


def _may_hide_sites(settings: TrainSettings, data: TrainingData) -> bool:
    """Whether ground without a label may hold sites that nobody has looked at."""
    if settings.review:
        return True
    # Once the user has said where no site is, that holds over any model's opinion.
    searched = settings.surveyed or any(label.key == BACKGROUND_CLASS for label in data.labels)
    return bool(settings.simulate) and not searched


def _screening_threshold(settings: TrainSettings, first: ModelCard) -> float:
    return outline_probability(first.threshold, compact=True) if settings.review else first.threshold


def _review_threshold(settings: TrainSettings, first: ModelCard) -> float:
    return (settings.review and settings.review.threshold) or first.threshold


def _practice_sites(recipe: InputRecipe, classes: Sequence[SiteClass], cell: float) -> dict[str, str]:
    """Simulated sites remind a model of what it finds. It labels them itself, so any class will do."""
    if not _can_simulate(recipe, cell):
        return {}
    return {entry.name: classes[0].name for entry in SIMULATED_CLASSES}


def _seconds(settings: TrainSettings) -> float | None:
    if settings.minutes:
        return 60 * settings.minutes
    return 60 * DEFAULT_MINUTES if settings.recipe == "default" and not settings.epochs else None


def _patch_size(
    settings: TrainSettings,
    first: ModelCard | None,
    classes: Sequence[SiteClass],
    labels: Sequence[Label],
    cell: float,
) -> int:
    if first:
        return first.patch_size
    if settings.objective or settings.recipe == "kazimi":
        return 64
    if settings.simulate or settings.recipe != "default":
        return 256
    small = all(entry.compact for entry in classes) and widest_m(labels) <= _SMALL_OBJECT_CELLS * cell
    return 64 if small else 256


def _described(settings: TrainSettings, start: Model | None) -> str:
    if start is None:
        return "ImageNet weights" if settings.imagenet else "random weights"
    if start.is_bundled:
        return "the bundled model"
    if start.card.classes:
        return "another model"
    return f"a pretrained model ({start.card.training.get('objective')})"


def _described_labels(labels: Sequence[Label]) -> str:
    radii = [label.record.radius_m for label in labels if label.record.radius_m]
    if not radii:
        return f"{len(labels)} objects"
    sizes = " to ".join(f"{radius:g}" for radius in sorted({min(radii), max(radii)}))
    return f"{len(labels)} objects; radius of points and lines {sizes} m"
