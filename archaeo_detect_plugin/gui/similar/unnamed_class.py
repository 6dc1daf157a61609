"""Naming a class late. People often click and search first, and think of the name afterwards."""

from qgis.core import QgsFeature, QgsVectorLayer
from qgis.PyQt.QtWidgets import QInputDialog, QWidget

from ...algorithms.support.outputs.styles import show_class
from ...core.errors import UserError
from ...core.inventory import BACKGROUND_CLASS, ONLY_CLASS, tidy_class
from ...core.verdicts import VERDICT_FIELD
from ...core.wording import count_of
from ..review.layer_storage import FileKeeper
from ..review.reviewed_layer import ReviewRow
from .example_layer import marks_of
from .search_examples import verdict_marks


def name_unnamed(
    clicked: QgsVectorLayer | None, reviewed: QgsVectorLayer | None, typed_name: str, parent: QWidget
) -> None:
    """Where other examples have a class already, only the user knows whether these are of the same kind."""
    names = [mark.class_name for mark in (*marks_of(clicked), *verdict_marks(reviewed))]
    if ONLY_CLASS not in names:
        return
    others = sorted(set(names) - {ONLY_CLASS, BACKGROUND_CLASS})
    name = _ask_for_name(names.count(ONLY_CLASS), others, parent) if others else typed_name
    if name == ONLY_CLASS:
        return
    if reviewed is not None:
        # A renamed candidate counts as the user's work, so one without a verdict would never be replaced.
        judged = [row for row in reviewed.getFeatures() if ReviewRow(row).text(VERDICT_FIELD)]
        _rename(reviewed, judged, name)
        FileKeeper(reviewed).catch_up()
        show_class(reviewed, name)
    if clicked is not None:
        _rename(clicked, list(clicked.getFeatures()), name)


def _ask_for_name(count: int, others: list[str], parent: QWidget) -> str:
    question = (
        f"The class of {count_of(count, 'example')} is not known. Accepted candidates count as examples.\n"
        "Choose one of your classes, or type the name of another."
    )
    name, is_given = QInputDialog.getItem(parent, "Examples without a class", question, others, 0, True)
    if not is_given or not tidy_class(name):
        raise UserError("Some examples still need a class. Try again, and choose or type one.")
    return tidy_class(name)


def _rename(layer: QgsVectorLayer, rows: list[QgsFeature], name: str) -> None:
    if layer.isEditable():
        raise UserError(f"The layer “{layer.name()}” is being edited. Save or discard those edits first.")
    column = layer.dataProvider().fields().lookupField("class")
    changes = {row.id(): {column: name} for row in rows if ReviewRow(row).text("class") in ("", ONLY_CLASS)}
    if column < 0 or not layer.dataProvider().changeAttributeValues(changes):
        raise UserError(f"The class was not saved in “{layer.name()}”. Check that its file can be written.")
    layer.triggerRepaint()
