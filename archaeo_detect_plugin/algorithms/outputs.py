"""A run's outputs. Each is written as a draft, and replaces an earlier file only when all are whole."""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from osgeo import osr
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureSink,
    QgsFields,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
)

from ..core.errors import UserError
from ..core.progress import Progress
from ..geo.geopackage import free_layer_name, layer_names, put_layer, tables
from ..geo.record_files import DATABASES, store_record
from ..geo.reviewed import Reviewed, back_up, holds_handwork, merged, reviewed_in
from .destinations import WORKBOOKS, Destination, parse_destination
from .result_files import inert, layer_writer, move_into_place
from .search_record import attach_record

# Two jobs that create the same GeoPackage must not both find it missing.
_PUBLISHING = threading.Lock()


class FileInUse(NamedTuple):
    path: Path
    layer: str = ""


@dataclass
class _Output:
    name: str
    destination: Destination
    is_layer: bool
    folder: Path | None = None
    fields: Sequence[str] = ()
    result: str = ""


class Outputs:
    def __init__(
        self, algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> None:
        self._algorithm, self._parameters = algorithm, parameters
        self._inputs: Sequence[FileInUse] = ()
        self._outputs: dict[str, _Output] = {}
        for definition in algorithm.destinationParameterDefinitions():
            if destination := parse_destination(definition, parameters.get(definition.name()), context):
                self._outputs[definition.name()] = _Output(
                    definition.name(), destination, definition.type() == "sink"
                )

    def wants(self, name: str) -> bool:
        return name in self._outputs

    def path(self, name: str) -> Path | None:
        """Where an output will end up, if it is a file."""
        return self._outputs[name].destination.path if name in self._outputs else None

    def required(self, name: str) -> Path:
        if (path := self.path(name)) is None:
            raise UserError(f"{name} is missing. Give a file name.")
        return path

    def keep_as_files(self, folder: Path) -> list[Path]:
        """QGIS throws scratch layers away when a run fails, so put those in the folder. Returns all files."""
        for output in self._outputs.values():
            if output.destination.is_scratch:
                output.destination = Destination(folder / f"incomplete_{output.name.lower()}.gpkg")
                _make_draft_folder(output)
        return list(dict.fromkeys(filter(None, map(self.path, self._outputs))))

    def protect(self, inputs: Sequence[FileInUse]) -> None:
        """Refuse, before any work, an output that would replace an input or another output."""
        self._inputs = inputs
        taken = [(file.path, "an input") for file in inputs]
        for output in self._outputs.values():
            path, layer = output.destination.path, output.destination.layer.lower()
            if path is None:
                continue
            if self._joins_database(output):
                replaces_raster = tables(path).get(layer, []) is None
                clash = (
                    "an input or a raster"
                    if replaces_raster or (layer and layer in self._input_layers(path))
                    else None
                )
            elif (
                path.suffix.lower() in WORKBOOKS
                and path.exists()
                and set(layer_names(path)) - {layer or path.stem}
            ):
                clash = "a workbook with other sheets"
            else:
                clash = next((what for other, what in taken if _same_file(path, other)), None)
            if clash:
                target = f"{path}|layername={layer}" if layer else path
                raise UserError(f"{output.name} would replace {clash}: {target}. Choose another name.")
            taken.append((path, output.name))

    @contextmanager
    def drafting(self) -> Iterator[None]:
        """Makes a draft folder beside each output, which also shows early that it can be written."""
        try:
            for output in self._outputs.values():
                _make_draft_folder(output)
            yield
        finally:
            for output in self._outputs.values():
                if output.folder:
                    shutil.rmtree(output.folder, ignore_errors=True)

    def draft(self, name: str) -> Path | None:
        """Where to write an output, or None if it is not wanted."""
        output = self._outputs.get(name)
        return (
            output.folder / output.destination.path.name
            if output and output.folder and output.destination.path
            else None
        )

    def required_draft(self, name: str) -> Path:
        return self.draft(name) or self.required(name)

    def write_features(
        self,
        name: str,
        fields: QgsFields,
        kind: Qgis.WkbType,
        crs: QgsCoordinateReferenceSystem,
        features: Iterable[QgsFeature],
        context: QgsProcessingContext,
        progress: Progress,
    ) -> None:
        output, draft = self._outputs[name], self.draft(name)
        if draft is None or output.destination.path is None:
            sink, output.result = self._algorithm.parameterAsSink(
                self._parameters, name, context, fields, kind, crs
            )
        else:
            output.fields = fields.names()
            sink = layer_writer(draft, output.destination.layer, fields, kind, crs, context)
        spreadsheet = draft is not None and draft.suffix.lower() in (".csv", ".ods")
        try:
            for feature in features:
                progress.check()
                if spreadsheet:
                    feature.setAttributes([inert(value, draft.suffix) for value in feature.attributes()])
                if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
                    raise OSError(sink.lastError())
            if not sink.flushBuffer():
                raise OSError(sink.lastError())
        finally:
            # A file is closed only when its writer goes.
            del sink

    def keep_record(self, name: str, record_file: Path, context: QgsProcessingContext) -> None:
        """With the layer that has just been written."""
        output = self._outputs[name]
        if draft := self.draft(name):
            store_record(record_file, draft)
        elif layer := context.temporaryLayerStore().mapLayer(output.result):
            attach_record(layer, record_file.read_bytes())

    def publish(self, progress: Progress) -> dict[str, str]:
        with _PUBLISHING:
            # Databases first: only they can still run out of room.
            for output in sorted(self._outputs.values(), key=self._joins_database, reverse=True):
                path, draft = output.destination.path, self.draft(output.name)
                if path is None or draft is None:
                    continue
                output.result = str(path)
                layer = self._layer_name(output, output.fields)
                if output.is_layer and holds_handwork(path, layer, output.fields):
                    progress.warn(
                        f"The layer that {output.name} replaces has been worked on. It is kept whole as "
                        f"{back_up(path, layer)}."
                    )
                if not self._joins_database(output):
                    move_into_place(draft, path)
                    output.result += "|layername=waypoints" * (
                        path.suffix.lower() == ".gpx" and self._is_loaded(output.name)
                    )
                    continue
                verb = "Replaced" if layer.lower() in tables(path) else "Added"
                put_layer(draft, path, layer)
                if sum(fields is not None for fields in tables(path).values()) > 1:
                    output.result += f"|layername={layer}"
                    progress.info(f"{verb} the layer “{layer}” in {path.name}, and kept its other layers.")
        return {name: output.result for name, output in self._outputs.items()}

    def reviewed(self, name: str, fields: Sequence[str], crs: osr.SpatialReference | None) -> list[Reviewed]:
        """The verdicts that are in an output's place now."""
        output = self._outputs[name]
        if (path := output.destination.path) is None:
            return []
        layer = self._layer_name(output, fields)
        # A layer to which the user has added fields is not replaced, but its verdicts count all the same.
        beside = (
            reviewed_in(path, path.stem, crs)
            if layer and layer != path.stem and not output.destination.layer
            else []
        )
        return merged(beside, reviewed_in(path, layer, crs))[0]

    def _layer_name(self, output: _Output, fields: Sequence[str]) -> str:
        """In the database that is there already, if any."""
        path = output.destination.path
        if path is None or not self._joins_database(output):
            return ""
        return output.destination.layer or free_layer_name(path, fields, self._input_layers(path))

    def _is_loaded(self, name: str) -> bool:
        value = self._parameters.get(name)
        return isinstance(value, QgsProcessingOutputLayerDefinition) and bool(value.destinationProject)

    def load_on_completion(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        for name, output in self._outputs.items():
            value, definition = self._parameters.get(name), self._algorithm.parameterDefinition(name)
            if self._is_loaded(name) and output.destination.path and definition.type() != "fileDestination":
                hint = (
                    QgsProcessingUtils.LayerHint.Vector
                    if output.is_layer
                    else QgsProcessingUtils.LayerHint.Raster
                )
                title = value.destinationName or definition.description()
                context.addLayerToLoadOnCompletion(
                    results[name],
                    QgsProcessingContext.LayerDetails(title, value.destinationProject, name, hint),
                )

    def _joins_database(self, output: _Output) -> bool:
        path = output.destination.path
        return bool(
            output.is_layer
            and path
            and path.suffix.lower() in DATABASES
            and path.exists()
            and path.stat().st_size
        )

    def _input_layers(self, path: Path) -> set[str]:
        return {file.layer for file in self._inputs if _same_file(file.path, path)}


def _make_draft_folder(output: _Output) -> None:
    if path := output.destination.path:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            output.folder = Path(tempfile.mkdtemp(prefix=".archaeo-draft-", dir=path.parent))
        except OSError as error:
            raise UserError(
                f"Cannot write into {path.parent}: {error.strerror}. Choose another folder."
            ) from error


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.normcase(first.resolve()) == os.path.normcase(second.resolve())
