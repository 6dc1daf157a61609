"""What QGIS 4 and PyQt6 no longer accept, checked against the installed QGIS's own classes."""

import ast
import enum
from pathlib import Path

import pytest
import qgis.core
import qgis.gui
from qgis.PyQt import QtCore, QtGui, QtNetwork, QtWidgets

PACKAGE = Path(__file__).parents[1] / "archaeo_detect_plugin"
CLASSES = {
    name: value
    for module in (qgis.core, qgis.gui, QtCore, QtGui, QtNetwork, QtWidgets)
    for name, value in vars(module).items()
    if name.startswith("Q")
}


def offences(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
            yield from (
                module for module in modules if module.startswith(("PyQt5", "PyQt6")) or module == "QVariant"
            )
        elif isinstance(node, ast.Attribute):
            owner = CLASSES.get(node.value.id) if isinstance(node.value, ast.Name) else None
            value = getattr(owner, node.attr, None)
            is_member = isinstance(value, enum.Enum) or (
                isinstance(value, int) and type(value) not in (int, bool)
            )
            if is_member or node.attr == "exec_":
                yield ast.unparse(node)


@pytest.mark.parametrize(
    "source",
    [
        "import PyQt5.QtCore",
        "from qgis.PyQt.QtCore import QVariant",
        "dialog.exec_()",
        "Qt.AlignLeft",
        "QgsProcessing.TypeRaster",
        "QgsFeatureSink.FastInsert",
    ],
)
def test_the_check_catches_old_forms(source):
    assert list(offences(source))


def test_the_plugin_has_none():
    assert [
        (path.name, offence)
        for path in PACKAGE.rglob("*.py")
        for offence in offences(path.read_text("utf-8"))
    ] == []
