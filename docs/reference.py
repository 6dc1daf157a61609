"""`python -m docs.reference PAGE`: write the parameter reference from the algorithms themselves."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsApplication, QgsProcessingAlgorithm, QgsProcessingProvider

from archaeo_detect_plugin import classFactory


def reference(provider: QgsProcessingProvider) -> str:
    head = (
        "# Parameter reference\n\n"
        "These are the names to use in scripts and with `qgis_process`. **Bold** parameters must be given. "
        "A misspelt name is refused, and the message suggests the right one. The [glossary](glossary.md) "
        "explains the terms. `make reference` writes this page from the dialogs.\n"
    )
    algorithms = sorted(provider.algorithms(), key=lambda algorithm: algorithm.name())
    return "\n".join([head, *(line for algorithm in algorithms for line in _section(algorithm))])


def _section(algorithm: QgsProcessingAlgorithm) -> Iterator[str]:
    yield f"## `{algorithm.id()}`\n\n*{algorithm.displayName()}.* {algorithm.shortDescription()}\n"
    yield "| Name | Meaning | Default |\n|---|---|---|"
    for parameter in algorithm.parameterDefinitions():
        default = _text(parameter.defaultValue())
        needed = not (default or parameter.flags() & Qgis.ProcessingParameterFlag.Optional)
        name = f"**`{parameter.name()}`**" if needed else f"`{parameter.name()}`"
        meaning = f"{parameter.description()}. {parameter.help()}".strip().replace("*", r"\*")
        if parameter.isDestination():
            meaning = f"Output: {meaning}"
        yield f"| {name} | {meaning} | {default} |"
    numbers = [
        f"`{output.name()}`" for output in algorithm.outputDefinitions() if output.type() == "outputNumber"
    ]
    yield f"\nIt also returns {', '.join(numbers)}.\n" if numbers else ""


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value).lower()


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    sys.path.append(str(Path(application.pkgDataPath(), "python", "plugins")))
    plugin = classFactory(None)
    plugin.initProcessing()
    page = reference(application.processingRegistry().providerById("archaeo"))
    Path(sys.argv[1]).write_text(page, "utf-8")
    plugin.unload()
