"""The parameters of archaeo:train and archaeo:pretrain."""

from collections.abc import Callable

from qgis.core import (
    Qgis,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterMultipleLayers,
    QgsPropertyDefinition,
)

from ....core.networks import ARCHITECTURES, ENCODERS
from ....core.training import OBJECTIVES, RECIPES, SIMULATED_CLASSES
from ....workflows.train.settings import DEFAULT_MINUTES, FIRST_WEIGHTS, INPUT_KINDS
from ..parameters import (
    area_parameter,
    choice,
    choices,
    device_parameter,
    explained,
    field,
    folder,
    height_factor_parameter,
    layer_or_table,
    model_file,
    number,
    seed_parameter,
    surveyed_parameter,
)

Translate = Callable[[str], str]


def train_parameters(tr: Translate) -> list[QgsProcessingParameterDefinition]:
    advanced = [*_advanced_label_parameters(tr), *_advanced_parameters(tr)]
    return [_rasters(tr), *_label_parameters(tr), *_network_parameters(tr), *_tucked_away(advanced)]


def pretrain_parameters(tr: Translate) -> list[QgsProcessingParameterDefinition]:
    objective = choice(
        "OBJECTIVE",
        tr("Objective"),
        OBJECTIVES,
        "autoencoder rebuilds each patch, as Kazimi et al. (2021) do. masked rebuilds its hidden half.",
    )
    return [_rasters(tr), objective, *_network_parameters(tr), *_tucked_away(_advanced_parameters(tr))]


def _tucked_away(
    parameters: list[QgsProcessingParameterDefinition],
) -> list[QgsProcessingParameterDefinition]:
    return [explained(parameter, parameter.help(), advanced=True) for parameter in parameters]


def _rasters(tr: Translate) -> QgsProcessingParameterDefinition:
    return explained(
        QgsProcessingParameterMultipleLayers(
            "INPUT", tr("Terrain models or images"), Qgis.ProcessingSourceType.Raster
        ),
        "One or more rasters of the same kind, with the same bands.",
    )


def _label_parameters(tr: Translate) -> list[QgsProcessingParameterDefinition]:
    radius = number("RADIUS", tr("Radius of points and lines in m"), 0.001, 100_000)
    radius.setIsDynamic(True)
    radius.setDynamicLayerParameterName("LABELS")
    radius.setDynamicPropertyDefinition(
        QgsPropertyDefinition(
            "RADIUS", "Radius in m", QgsPropertyDefinition.StandardPropertyTemplate.DoublePositive
        )
    )
    return [
        layer_or_table("LABELS", tr("Labels"), optional=True),
        explained(
            field("CLASS_FIELD", tr("Class field"), "LABELS"),
            "Text or numbers. Without it, every label is of one class, “site”. With SIMULATE, a field "
            "“class” is taken.",
        ),
        explained(radius, "Half the width of a typical site. Polygons need none."),
        explained(
            field("RADIUS_FIELD", tr("Radius field"), "LABELS"),
            "Each label's own radius in metres. Where it is empty, RADIUS applies.",
            advanced=True,
        ),
        explained(surveyed_parameter(), "Only unlabelled ground inside these polygons counts as background."),
        explained(
            QgsProcessingParameterBoolean("SIMULATE", tr("Simulate barrows, kilns and craters"), False),
            "Sets simulated sites into your terrain model, so that no labels are needed. Labels named "
            "barrow, charcoal_kiln or bomb_crater are mixed in with them.",
        ),
    ]


def _network_parameters(tr: Translate) -> list[QgsProcessingParameterDefinition]:
    return [
        choice(
            "ARCHITECTURE",
            tr("Network"),
            ARCHITECTURES,
            "deeplabv3plus is the most accurate in a given time. segnet needs a GPU.",
        ),
        explained(
            number(
                "MAX_MINUTES",
                tr("Minutes to train (not set: {})").format(DEFAULT_MINUTES),
                0.01,
                100_000,
            ),
            "Training is planned to end by then. With neither this nor EPOCHS, the default recipe "
            f"takes {DEFAULT_MINUTES} minutes.",
        ),
    ]


def _advanced_parameters(tr: Translate) -> list[QgsProcessingParameterDefinition]:
    return [
        explained(
            model_file("START_FROM", tr("Model to fine-tune")),
            "A .safetensors file made by Archaeo Detect. Its network, cell size and input are kept.",
        ),
        choice(
            "ENCODER",
            tr("Encoder of DeepLabv3+"),
            ENCODERS,
            "slim is about ten times as fast as resnet18.",
        ),
        choice(
            "PATCH_SIZE",
            tr("Patch size in cells"),
            ("auto", "64", "256"),
            "auto keeps that of the model to fine-tune. Otherwise it is 64 for pretraining and for objects "
            "up to 32 cells wide, and 256 for the rest.",
        ),
        explained(
            number("EPOCHS", tr("Epochs"), 1, 100_000, whole=True),
            "With a seed and no time limit, this repeats a run exactly.",
        ),
        seed_parameter(),
        explained(
            QgsProcessingParameterBoolean(
                "IMAGENET", tr("Start from ImageNet weights (downloads them)"), False
            ),
            "For the ResNet encoders. Fetched from huggingface.co, unless a folder is given.",
        ),
        explained(
            folder("IMAGENET_FOLDER", tr("Folder with ImageNet weights")),
            "Holds model.safetensors of timm/resnet18.a1_in1k, or of the encoder that you chose.",
        ),
        choice(
            "INPUT_KIND",
            tr("Kind of input"),
            INPUT_KINDS,
            "terrain is turned into relief, and imagery is used as it is. A hillshade is imagery that is "
            "lit from one side, and so is not turned in training; that is usually noticed without being "
            "told.",
        ),
        explained(
            number("CELL_SIZE", tr("Cell size in m (not set: the rasters' own)"), 0.001, 1000),
            "Larger cells train faster and show more surroundings. WMS and XYZ layers need one.",
        ),
        area_parameter(
            "Nothing outside it is used, so the rest can serve as a test. WMS and XYZ layers need one."
        ),
        height_factor_parameter(),
        device_parameter(),
    ]


def _advanced_label_parameters(tr: Translate) -> list[QgsProcessingParameterDefinition]:
    return [
        choices(
            "SIMULATED_CLASSES",
            tr("Kinds of site to simulate"),
            [entry.name for entry in SIMULATED_CLASSES],
            "Used with SIMULATE.",
        ),
        choice(
            "CLASS_KIND",
            tr("Kind of classes"),
            ("auto", "objects", "areas"),
            "Objects that touch are split apart; areas stay whole. auto goes by the labels' shapes.",
        ),
        choice(
            "RECIPE",
            tr("Recipe"),
            RECIPES,
            "karamitrou is the training of Karamitrou et al. (2022). kazimi is that of Kazimi et al. (2021): "
            "it freezes the encoder of the model to fine-tune.",
        ),
        choice(
            "PAPER_PATCHES",
            tr("Patches in the karamitrou recipe"),
            ("500", "2000"),
            "Which of the paper's two experiments to follow.",
        ),
        choice(
            "FIRST_WEIGHTS",
            tr("First weights"),
            FIRST_WEIGHTS,
            "auto starts from the bundled model for small earthworks in a terrain model.",
        ),
    ]
