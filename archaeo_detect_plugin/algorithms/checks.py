"""Checking parameters, with messages that say what would be right."""

import difflib
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterNumber,
)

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
        if isinstance(definition, QgsProcessingParameterEnum) and isinstance(value, str | int):
            value = str(value).strip().lower() or None
        if not definition.checkValueIsAcceptable(value, context):
            given = "is missing" if value is None or value == "" else f"cannot be “{value}”"
            return f"{name} ({definition.description()}) {given}. {_what_fits(definition)}".strip()
    return ""


def _what_fits(definition: QgsProcessingParameterDefinition) -> str:
    if isinstance(definition, QgsProcessingParameterNumber):
        return (
            f"Give a number from {definition.minimum():g} to {definition.maximum():g}, with a point for "
            "decimals."
        )
    if definition.type() in _LAYERS:
        kind = "vector layer or table" if definition.type() == "source" else "raster"
        return f"Give a {kind} that QGIS can open: check the path, and that the file is whole."
    return definition.help()
