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
from ....workflows.shared.input_recipe import INPUT_KINDS
from ....workflows.train.settings import DEFAULT_MINUTES, FIRST_WEIGHTS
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
        tr("What the network learns"),
        OBJECTIVES,
        "autoencoder reproduces each patch, as in Kazimi et al. (2021). masked fills in a hidden half of "
        "each patch.",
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
        layer_or_table("LABELS", tr("Labels (example sites)"), optional=True),
        explained(
            field("CLASS_FIELD", tr("Class field"), "LABELS"),
            "The field that says what kind of site each label is. If you leave it empty, all labels get "
            "the class “site”. With a review or simulated sites, a field named “class” is used if there is "
            "one.",
        ),
        explained(radius, "Half the width of a typical site. Polygons need none."),
        explained(
            field("RADIUS_FIELD", tr("Radius field"), "LABELS"),
            "A field with each label's own radius in metres. Where it is empty, the general radius is used.",
            advanced=True,
        ),
        explained(
            surveyed_parameter(),
            "The area in which you have labelled every site. Outside it, anything without a label is not "
            "used.",
        ),
        explained(
            QgsProcessingParameterBoolean("SIMULATE", tr("Simulate barrows, kilns and craters"), False),
            "Places artificial sites in your terrain model, so that you need no labels. You can add real "
            "labels of the classes barrow, charcoal_kiln and bomb_crater.",
        ),
    ]


def _network_parameters(tr: Translate) -> list[QgsProcessingParameterDefinition]:
    return [
        choice(
            "ARCHITECTURE",
            tr("Network"),
            ARCHITECTURES,
            "The design of the neural network. deeplabv3plus is the most accurate for a given training "
            "time. segnet needs a graphics card.",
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
            "Training continues from this Archaeo Detect model (a .safetensors file). Its network, cell "
            "size and kind of input are kept.",
        ),
        choice(
            "ENCODER",
            tr("Encoder of DeepLabv3+"),
            ENCODERS,
            "The encoder is the main part of the network. slim is about ten times as fast as resnet18.",
        ),
        choice(
            "PATCH_SIZE",
            tr("Patch size in cells"),
            ("auto", "64", "256"),
            "A patch is the square that the network looks at in one go. auto keeps the size of the model "
            "to fine-tune. Otherwise it takes 64 for pretraining and for objects up to 32 cells wide, and "
            "256 for the rest.",
        ),
        explained(
            number("EPOCHS", tr("Rounds of training (epochs)"), 1, 100_000, whole=True),
            "Set this and no time limit if you want to repeat a run exactly on the same CPU.",
        ),
        seed_parameter(),
        explained(
            QgsProcessingParameterBoolean(
                "IMAGENET", tr("Start from ImageNet weights (downloads them)"), False
            ),
            "Starts a ResNet encoder from weights that were learned from everyday photographs. They are "
            "downloaded from huggingface.co, unless you give a folder.",
        ),
        explained(
            folder("IMAGENET_FOLDER", tr("Folder with ImageNet weights")),
            "It must hold the file model.safetensors from timm/resnet18.a1_in1k, or that of the encoder "
            "that you chose.",
        ),
        choice(
            "INPUT_KIND",
            tr("Kind of input"),
            INPUT_KINDS,
            "auto usually recognises this by itself. terrain means heights, and imagery means any picture. "
            "hillshade means a picture that is lit from one side, and so must not be rotated in training.",
        ),
        explained(
            number("CELL_SIZE", tr("Cell size in m (not set: the rasters' own)"), 0.001, 1000),
            "Larger cells train faster and show more surroundings. WMS and XYZ layers need one.",
        ),
        area_parameter(
            "Nothing outside this area is used, so you can keep the rest for testing. WMS and XYZ layers "
            "need an area."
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
            "This applies only if “Simulate” is ticked.",
        ),
        choice(
            "CLASS_KIND",
            tr("Kind of classes"),
            ("auto", "objects", "areas"),
            "Objects, such as mounds, are separated where they touch. Areas, such as woods, are not. auto "
            "decides from the shapes of the labels.",
        ),
        choice(
            "RECIPE",
            tr("Recipe"),
            RECIPES,
            "A recipe is a set of training settings. Keep the default unless you want to repeat the method "
            "of Karamitrou et al. (2022) or Kazimi et al. (2021). kazimi does not train the encoder of the "
            "model to fine-tune.",
        ),
        choice(
            "PAPER_PATCHES",
            tr("Patches in the karamitrou recipe"),
            ("500", "2000"),
            "Which of the paper's two experiments to follow.",
        ),
        choice(
            "FIRST_WEIGHTS",
            tr("Starting point of training"),
            FIRST_WEIGHTS,
            "auto continues from the bundled model for small earthworks in a terrain model, and for a "
            "review from the model that found its candidates. random starts afresh.",
        ),
    ]
