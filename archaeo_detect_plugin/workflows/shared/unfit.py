"""What to tell the user of ground that was not searched, and when that is too much to go on."""

import math
from collections.abc import Mapping

import numpy as np

from ...core.errors import UserError
from ...core.grid import Window
from ...core.progress import Progress
from ...geo.raster.coverage import FLAT, SEARCHED, SURFACE, TOO_COARSE, UNFIT, WRONG_UNIT
from ...geo.raster.heights import SET_FACTOR, true_cell_size
from ...geo.raster.reader import GridReader

REASONS = {
    FLAT: "is only flat fill or water, and cannot show a site",
    SURFACE: "shows trees or buildings and not the ground, as a surface model (DSM) does",
    WRONG_UNIT: "has heights that cannot be metres, and may be centimetres or millimetres",
    TOO_COARSE: "was enlarged or filled from data that is too coarse for the model",
}
_REMEDIES = {
    SURFACE: "Use the bare-earth terrain model (DTM). If it is one, its heights may be in decimetres or "
    f"centimetres: then {SET_FACTOR}",
    WRONG_UNIT: f"Convert that part to metres. If all of it has one unit, {SET_FACTOR}",
    TOO_COARSE: "Saving coarse data in finer cells adds no detail. Use finer data, or a model trained on "
    "data like this.",
}
_SAMPLES_A_SIDE, _SAMPLE_SIDE = 4, 256


def unfit_area(areas: Mapping[int, float]) -> float:
    return sum(areas.get(status, 0) for status in UNFIT)


def why_mostly_unfit(name: str, areas: Mapping[int, float], true_cell_m: float | None = None) -> str:
    """The cause and the remedy if less was fit than not, and otherwise nothing. `areas` are by status."""
    unfit, searched = unfit_area(areas), areas.get(SEARCHED, 0)
    if unfit <= searched:
        return ""
    status = max(UNFIT, key=lambda status: areas.get(status, 0))
    size = f" Its true cells are about {true_cell_m:.2g} m." if true_cell_m and status == TOO_COARSE else ""
    rest = " To use the rest, set an area on it." if searched > 0.1 * unfit else ""
    return (
        f"Most of {name} ({unfit / (unfit + searched):.0%}) {REASONS[status]}.{size} "
        f"{_REMEDIES[status]}{rest}"
    )


def refuse_mostly_unfit(reader: GridReader, areas: Mapping[int, float]) -> None:
    source = reader.source
    if unfit_area(areas):
        size = true_cell_size(source)
        if why := why_mostly_unfit(source.name, areas, size if size > max(source.cell_size_m) else None):
            raise UserError(why)


def report_unsearched(areas_m2: Mapping[int, float], progress: Progress) -> None:
    for status, reason in REASONS.items():
        if area := areas_m2.get(status, 0):
            # Some rock or a ruined tower in a district is no cause for alarm.
            matters = status in UNFIT and area > 0.01 * areas_m2.get(SEARCHED, 0)
            tell = progress.warn if matters else progress.info
            tell(
                f"About {area / 1e6:,.3g} km² was not searched, because it {reason}. The coverage output "
                "shows where."
            )


class TrainingReader(GridReader):
    """Training reads only some of the ground, so a sample decides, once the reader has been cropped."""

    _sampled = False

    def read(self, window: Window) -> np.ndarray:
        if not self._sampled:
            self._sampled = True
            areas = self._sampled_cells()
            refuse_mostly_unfit(self, areas)
            share = unfit_area(areas) / max(1, unfit_area(areas) + areas[SEARCHED])
            if share > 0.01:
                status = max(UNFIT, key=areas.__getitem__)
                self.progress.warn(
                    f"About {share:.0%} of {self.source.name} is left out: it {REASONS[status]}."
                )
        return super().read(window)

    def _sampled_cells(self) -> dict[int, int]:
        whole, counts = self.grid.window, np.zeros(max(UNFIT) + 1, int)
        rows, columns = (math.ceil(side / _SAMPLES_A_SIDE) for side in whole.shape)
        if max(whole.shape) <= _SAMPLES_A_SIDE * _SAMPLE_SIDE:
            windows = [whole]
        else:
            middles = (
                (part.top + part.height // 2, part.left + part.width // 2)
                for part in whole.split(rows, columns)
            )
            windows = [Window(*middle, *middle).grown(_SAMPLE_SIDE // 2).clipped(whole) for middle in middles]
        for window in windows:
            values, causes = self.read_with_causes(window)
            down, across = np.nonzero(np.isnan(values[0]))
            counts[SEARCHED] += window.cells - len(down)
            for cause in causes:
                counts += np.bincount(cause(down + window.top, across + window.left), minlength=len(counts))
        return dict(enumerate(counts.tolist()))
