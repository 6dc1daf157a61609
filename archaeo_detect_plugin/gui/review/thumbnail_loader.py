"""Making thumbnails in a thread, a few candidates ahead, so that the window never waits."""

import queue
import threading
from contextlib import suppress

from osgeo import ogr
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...core.errors import Cancelled
from ...core.progress import Progress
from ...geo.raster.source import RasterInput, parse_crs
from ...geo.vector.shapes import repaired
from ...workflows.shared.backdrop import open_backdrop
from ...workflows.shared.thumbnails import Thumbnail, ThumbnailMaker
from ...workflows.shared.tile_folder import TileFolder
from .failures import reason_for

_PICTURES = ("hillshade", "localrelief", "skyview", "slope")
_KEPT = 24


class Stoppable(Progress):
    stopped = False

    def is_cancelled(self) -> bool:
        return self.stopped


class ThumbnailLoader(QObject):
    """Thumbnails go by the WKB of their shape. Where there can be none, the reason stands in its place."""

    changed = pyqtSignal()

    def __init__(self, ground: RasterInput | TileFolder, crs_wkt: str) -> None:
        super().__init__()
        self._progress, self._failure = Stoppable(), ""
        self._maker: ThumbnailMaker | None = None
        self._made: dict[bytes, Thumbnail | str] = {}
        self._wanted: list[bytes] = []
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        threading.Thread(target=self._work, args=(ground, crs_wkt), daemon=True).start()

    def want(self, shapes: list[bytes]) -> None:
        """The first is needed now."""
        self._wanted = shapes
        self._wake.put(None)

    def thumbnail(self, shape: bytes) -> Thumbnail | str:
        return self._made.get(shape) or self._failure or "Drawing…"

    def files_under(self, shapes: list[bytes]) -> list[str]:
        if (maker := self._maker) is None:
            return []
        windows = (maker.window_of(ogr.CreateGeometryFromWkb(shape)) for shape in shapes)
        return sorted({file for window in windows for file in maker.backdrop.files(window)})

    def stop(self) -> None:
        self._progress.stopped = True
        self._wake.put(None)

    def _work(self, ground: RasterInput | TileFolder, crs_wkt: str) -> None:
        try:
            with suppress(Cancelled):
                self._maker = maker = ThumbnailMaker(
                    open_backdrop(ground, self._progress), parse_crs(crs_wkt)
                )
                while True:
                    self._wake.get()
                    self._progress.check()
                    while shape := next((shape for shape in self._wanted if shape not in self._made), None):
                        self._progress.check()
                        self._make(maker, shape)
        except Exception as error:
            self._failure = reason_for(error)
            self.changed.emit()

    def _make(self, maker: ThumbnailMaker, shape: bytes) -> None:
        made: Thumbnail | str
        try:
            made = maker.thumbnail(repaired(shape), _PICTURES) or "The raster has no data here."
        except Exception as error:
            made = reason_for(error)
        spare = [key for key in self._made if key not in self._wanted][:-_KEPT]
        # A new dictionary, since the window reads it meanwhile.
        self._made = {key: value for key, value in self._made.items() if key not in spare} | {shape: made}
        self.changed.emit()
