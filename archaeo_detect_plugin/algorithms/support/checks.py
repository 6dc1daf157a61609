"""Checking parameters, with messages that say what would be right."""

import difflib
import re
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterNumber,
)

from .inputs.containers import several_rasters
from .inputs.zipped import zip_named_by

_LAYERS = ("raster", "source", "multilayer")


def first_problem(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> str:
    """Empty if there is none."""
    definitions = {definition.name(): definition for definition in algorithm.parameterDefinitions()}
    for name in parameters.keys() - definitions.keys():
        # QGIS would ignore it, and run with the default.
        close = difflib.get_close_matches(name.upper(), definitions, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The parameters are {', '.join(definitions)}."
        return f"There is no parameter {name}. {hint}"
    for name, definition in definitions.items():
        value = parameters.get(name)
        if isinstance(definition, QgsProcessingParameterEnum) and definition.allowMultiple():
            value = names_in(value) or None
        elif isinstance(definition, QgsProcessingParameterEnum) and isinstance(value, str | int):
            value = str(value).strip().lower() or None
        if not _is_acceptable(definition, value, context):
            if definition.type() in ("raster", "multilayer"):
                for source in value if isinstance(value, list) else [value]:
                    if advice := several_rasters(source):
                        return advice
            given = "is missing" if value is None or value == "" else f"cannot be “{parameters[name]}”"
            return f"{name} ({definition.description()}) {given}. {_what_fits(definition)}".strip()
    return ""


def _is_acceptable(
    definition: QgsProcessingParameterDefinition, value: Any, context: QgsProcessingContext
) -> bool:
    if definition.type() == "band":  # QGIS takes a list, but not "7,4,5"
        return all(text.isdecimal() for text in names_in(value))
    if definition.type() == "source" and zip_named_by(value):  # QGIS does not look into its subfolders
        return True
    return definition.checkValueIsAcceptable(value, context)


def names_in(value: Any) -> list[str]:
    """From a list, or from text with commas, semicolons or spaces."""
    if not value:
        return []
    items = value if isinstance(value, list) else [value]
    return [name for item in items for name in re.findall(r"[^,;\s]+", str(item).lower())]


def _what_fits(definition: QgsProcessingParameterDefinition) -> str:
    if isinstance(definition, QgsProcessingParameterNumber):
        if definition.dataType() == Qgis.ProcessingNumberParameterType.Integer:
            return f"Give a whole number from {definition.minimum():.0f} to {definition.maximum():.0f}."
        return (
            f"Give a number from {definition.minimum():g} to {definition.maximum():g}, with a point for "
            "decimals."
        )
    if definition.type() in _LAYERS:
        kind = "vector layer or table" if definition.type() == "source" else "raster"
        return (
            f"Give a {kind} that QGIS can open: check that the path is right and that the file is not "
            "damaged."
        )
    return definition.help()
