"""The parameters of archaeo:train."""

from collections.abc import Callable

from qgis.core import (
    Qgis,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterExtent,
    QgsProcessingParameterMultipleLayers,
    QgsPropertyDefinition,
)

from ..core.card import ARCHITECTURES, ENCODERS
from ..core.training import RECIPES
from ..workflows.train import DEFAULT_MINUTES
from .parameters import (
    choice,
    device_parameter,
    explained,
    field,
    folder,
    height_factor_parameter,
    layer_or_table,
    model_file,
    number,
    surveyed_parameter,
)

Translate = Callable[[str], str]


def input_parameters(tr: Translate) -> list[QgsProcessingParameterDefinition]:
    return [*_data_parameters(tr), *_network_parameters(tr), *_advanced_parameters(tr)]


def _data_parameters(tr: Translate) -> list[QgsProcessingParameterDefinition]:
    radius = number("RADIUS", tr("Radius of points and lines in m"), 0.001, 100_000)
    radius.setIsDynamic(True)
    radius.setDynamicLayerParameterName("LABELS")
    radius.setDynamicPropertyDefinition(
        QgsPropertyDefinition(
            "RADIUS", "Radius in m", QgsPropertyDefinition.StandardPropertyTemplate.DoublePositive
        )
    )
    return [
        explained(
            QgsProcessingParameterMultipleLayers(
                "INPUT", tr("Terrain models or images"), Qgis.ProcessingSourceType.Raster
            ),
            "One or more rasters of the same kind, with the same bands.",
        ),
        layer_or_table("LABELS", tr("Labels")),
        explained(
            field("CLASS_FIELD", tr("Class field"), "LABELS"),
            "Text or numbers. Without it, every label is of one class, “site”.",
        ),
        explained(radius, "Half the width of a typical site. Polygons need none."),
        explained(
            field("RADIUS_FIELD", tr("Radius field"), "LABELS"),
            "Each label's own radius in metres. Where it is empty, RADIUS applies.",
            advanced=True,
        ),
        explained(surveyed_parameter(), "Only unlabelled ground inside these polygons counts as background."),
    ]


def _network_parameters(tr: Translate) -> list[QgsProcessingParameterDefinition]:
    return [
        choice(
            "ARCHITECTURE",
            tr("Network"),
            ARCHITECTURES[::-1],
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
    parameters = [
        explained(
            model_file("START_FROM", tr("Model to fine-tune")),
            "A .safetensors file made by Archaeo Detect. Its network, cell size and input are kept.",
        ),
        explained(
            QgsProcessingParameterBoolean("START_FROM_BUNDLED", tr("Fine-tune the bundled model"), False),
            "Good for a few dozen earthworks on a terrain model.",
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
            "auto takes 64 for objects up to 32 cells wide, and otherwise 256.",
        ),
        choice(
            "RECIPE",
            tr("Recipe"),
            RECIPES,
            "karamitrou is the training of Karamitrou et al. (2022).",
        ),
        choice(
            "PAPER_PATCHES",
            tr("Patches in the karamitrou recipe"),
            ("500", "2000"),
            "Which of the paper's two experiments to follow.",
        ),
        explained(
            number("EPOCHS", tr("Epochs"), 1, 100_000, whole=True),
            "With a seed and no time limit, this repeats a run exactly.",
        ),
        explained(
            number("SEED", tr("Seed"), 0, 2**31 - 1, 0, whole=True),
            "Decides the validation ground, the first weights and the patches.",
        ),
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
            ("auto", "terrain", "imagery"),
            "Terrain is turned into relief; imagery is used as it is.",
        ),
        choice(
            "CLASS_KIND",
            tr("Kind of classes"),
            ("auto", "objects", "areas"),
            "Objects that touch are split apart; areas stay whole. auto goes by the labels' shapes.",
        ),
        explained(
            number("CELL_SIZE", tr("Cell size in m (not set: the rasters' own)"), 0.001, 1000),
            "Larger cells train faster and show more surroundings. WMS and XYZ layers need one.",
        ),
        explained(
            QgsProcessingParameterExtent("AREA", tr("Area (empty for the whole rasters)"), optional=True),
            "Nothing outside it is used, so the rest can serve as a test. WMS and XYZ layers need one.",
        ),
        height_factor_parameter(),
        device_parameter(),
    ]
    return [explained(parameter, parameter.help(), advanced=True) for parameter in parameters]
