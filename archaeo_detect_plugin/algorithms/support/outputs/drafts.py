"""A run's outputs. Each is written as a draft, and replaces an earlier file only when all are whole."""

import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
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

from ....core.errors import UserError
from ....core.progress import Progress
from ....core.search_record import SearchRecord
from ....core.system.scratch import draft_folder, drafts_noted
from ....geo.vector.files.databases import is_database
from ....geo.vector.files.geopackage import CannotJoin, free_layer_name, layer_names, tables
from ....geo.vector.files.layer_naming import fit_layer_name
from ....geo.vector.files.read_back import Written, check_file, check_layer, check_raster
from ....geo.vector.files.record_files import store_record
from ....geo.vector.handwork import Handwork, combined, handwork_in
from ..inputs.layer_files import same_file
from ..search.record import attach_record
from .destinations import WORKBOOKS, Destination, parse_destination
from .open_layers import BeingEdited, OpenLayers
from .publishing import PUBLISHING, Finished, publish
from .result_files import draft_name, fit_attributes, layer_writer

# The longest ending that is added to an output's name: a database's journal, or a model's checkpoint.
_LAYER_ENDING, _MODEL_ENDING = "-journal", ".unfinished-1.00000000.partial"


class FileInUse(NamedTuple):
    path: Path
    layer: str = ""


@dataclass
class _Output:
    """`kind` is the type of its parameter."""

    name: str
    destination: Destination
    kind: str
    folder: Path | None = None
    fields: Sequence[str] = ()
    written: Written = field(default_factory=Written)
    result: str = ""

    @property
    def is_layer(self) -> bool:
        return self.kind == "sink"


class Outputs:
    def __init__(
        self, algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> None:
        # The algorithm holds this object. A cycle would keep its input layers open after the job.
        self._algorithm, self._parameters = weakref.proxy(algorithm), parameters
        self._inputs: Sequence[FileInUse] = ()
        self._outputs: dict[str, _Output] = {}
        self._draft_folders = ExitStack()
        for definition in algorithm.destinationParameterDefinitions():
            if destination := parse_destination(definition, parameters.get(definition.name()), context):
                self._outputs[definition.name()] = _Output(definition.name(), destination, definition.type())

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
                self._make_draft_folder(output)
        return list(dict.fromkeys(filter(None, map(self.path, self._outputs))))

    def protect(self, inputs: Sequence[FileInUse], context: QgsProcessingContext) -> None:
        """Refuse, before any work, an output that would replace an input, another output or unsaved edits."""
        self._inputs, self._open_layers = inputs, OpenLayers(context)
        taken = [(file.path, "an input") for file in inputs]
        taken_layers = list(inputs)
        for output in self._outputs.values():
            path, layer = output.destination.path, output.destination.layer.lower()
            if path is None:
                continue
            if self._joins_database(output):
                replaces_raster = tables(path).get(layer, []) is None
                in_use = layer and any(
                    file.layer == layer and same_file(file.path, path) for file in taken_layers
                )
                clash = "an input, a raster or another output" if replaces_raster or in_use else None
            elif _has_other_sheets(output.destination):
                clash = "a workbook with other sheets"
            else:
                clash = next((what for other, what in taken if same_file(path, other)), None)
            if clash:
                target = f"{path}|layername={layer}" if layer else path
                raise UserError(f"{output.name} would replace {clash}: {target}. Choose another name.")
            taken.append((path, output.name))
            taken_layers.append(FileInUse(path, layer))
            try:
                self._open_layers.refuse_unsaved_edits(path, layer or self._own_layer_name(output))
            except BeingEdited as error:
                raise UserError(
                    f"{output.name} cannot be written to {path.name}, since {error}. Save or discard them."
                ) from error

    @contextmanager
    def drafting(self) -> Iterator[None]:
        """Makes a draft folder beside each output, which also shows early that it can be written."""
        with self._draft_folders:
            for output in self._outputs.values():
                self._make_draft_folder(output)
            places = {path.parent for path in map(self.path, self._outputs) if path}
            # A job that needs no temporary folder must not fail for lack of room in it.
            with suppress(OSError):
                self._draft_folders.enter_context(drafts_noted(places))
            yield

    def draft(self, name: str) -> Path | None:
        """Where to write an output, or None if it is not wanted."""
        output = self._outputs.get(name)
        if output is None or output.folder is None or (path := output.destination.path) is None:
            return None
        return output.folder / (draft_name(path) if output.is_layer else path.name)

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
            output.fields, output.written = fields.names(), Written(has_crs=crs.isValid())
            layer_name = output.destination.layer or output.destination.path.stem
            sink = layer_writer(draft, layer_name, fields, kind, crs, context)
        try:
            for feature in features:
                progress.check()
                if draft:
                    fit_attributes(feature, draft.suffix)
                if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
                    raise OSError(sink.lastError())
                output.written.features += 1
                if not feature.geometry().isEmpty():
                    output.written.shapes += 1
            if not sink.flushBuffer():
                raise OSError(sink.lastError())
        finally:
            # A file is closed only when its writer goes.
            del sink

    def keep_record(self, name: str, record_file: Path, context: QgsProcessingContext) -> None:
        """With the layer that has just been written."""
        output = self._outputs[name]
        if draft := self.draft(name):
            with record_file.open("rb") as record:
                store_record(record, draft)
        elif layer := context.temporaryLayerStore().mapLayer(output.result):
            attach_record(layer, record_file.read_bytes())

    def publish(self, progress: Progress) -> dict[str, str]:
        files = [output for output in self._outputs.values() if output.destination.path]
        for output in files:
            progress.check()
            self._read_back(output)
        with PUBLISHING:
            finished: list[Finished] = []
            for output in files:
                finished.append(self._finished(output, finished))
            sources = publish(finished, self._open_layers, progress)
        for output in files:
            output.result = sources[output.name]
            if output.destination.path.suffix.lower() == ".gpx" and self._is_loaded(output.name):
                output.result += "|layername=waypoints"
        return {name: output.result for name, output in self._outputs.items()}

    def handwork(
        self,
        name: str,
        fields: Sequence[str],
        crs: osr.SpatialReference | None,
        new_run: Callable[[], SearchRecord],
    ) -> Handwork:
        """What someone has done to the layer that is in an output's place now."""
        output = self._outputs[name]
        path, layer = output.destination.path, self._layer_name(output, fields)
        if path is None or layer is None:
            return Handwork()
        own_name = self._own_layer_name(output)
        work = handwork_in(path, layer, crs, new_run)
        if layer != own_name and not output.destination.layer:
            # A layer to which the user has added fields is not replaced, but the work on it counts.
            work, _ = combined(handwork_in(path, own_name, crs, new_run), work)
        return work

    def _make_draft_folder(self, output: _Output) -> None:
        if (path := output.destination.path) is None:
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            output.folder = self._draft_folders.enter_context(draft_folder(path.parent))
        except OSError as error:
            raise UserError(
                f"Cannot write into {path.parent}: {error.strerror}. Choose another folder."
            ) from error
        ending = _MODEL_ENDING if path.suffix.lower() == ".safetensors" else _LAYER_ENDING
        _try_name(output.folder / f"{path.name}{ending}", path)

    def _read_back(self, output: _Output) -> None:
        draft = self.required_draft(output.name)
        if output.is_layer:
            check_layer(draft, output.written)
        elif output.kind == "rasterDestination":
            check_raster(draft)
        else:
            check_file(draft)

    def _finished(self, output: _Output, others: Sequence[Finished]) -> Finished:
        path, fields = self.required(output.name), output.fields if output.is_layer else None
        taken = {other.layer.lower() for other in others if other.layer and same_file(other.path, path)}
        layer = self._layer_name(output, output.fields, taken)
        return Finished(output.name, self.required_draft(output.name), path, fields, layer)

    def _own_layer_name(self, output: _Output) -> str:
        """The one that is named after the database which it joins, if any."""
        path = output.destination.path
        return fit_layer_name(path.stem, path.suffix) if self._joins_database(output) else ""

    def _layer_name(self, output: _Output, fields: Sequence[str], taken: Collection[str] = ()) -> str | None:
        """In the database that is there already, if any. None if that cannot be read now."""
        path = output.destination.path
        if path is None or not self._joins_database(output):
            return ""
        try:
            return output.destination.layer or free_layer_name(
                path, fields, {*self._input_layers(path), *taken}
            )
        except CannotJoin:
            return None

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
        return bool(output.is_layer and path and is_database(path) and path.exists() and path.stat().st_size)

    def _input_layers(self, path: Path) -> set[str]:
        return {file.layer for file in self._inputs if same_file(file.path, path)}


def _try_name(trial: Path, path: Path) -> None:
    """Create and delete a trial file, since drives differ in the names that they accept."""
    try:
        trial.touch()
        # Windows takes a name such as nul.gpkg for a device, and a colon for the start of a hidden stream.
        (made,) = trial.parent.iterdir()
        made.unlink()
        if made.suffix != trial.suffix:
            raise ValueError(made.name)
    except (OSError, ValueError) as error:
        raise UserError(
            f"“{path.name}” cannot be used as a file name in {path.parent}. Choose a shorter name, without "
            "special characters."
        ) from error


def _has_other_sheets(destination: Destination) -> bool:
    path, wanted = destination.path, destination.layer or destination.path.stem
    if path.suffix.lower() not in WORKBOOKS or not path.exists():
        return False
    return bool(set(layer_names(path)) - {wanted, fit_layer_name(wanted, path.suffix)})
