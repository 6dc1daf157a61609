"""The experiment of Kazimi et al. (2021): from scratch against pretrained. Nothing here is timed."""

import os
import subprocess
from pathlib import Path

import numpy as np
from osgeo import gdal

from archaeo_detect_plugin.core.training import OBJECTIVES
from tests.clean_profile import ROOT

from .few_labels import fold_columns, mound_cells
from .mosaics import heights_at_half_a_metre
from .timed_profile import TimedProfile

_EPOCHS = 15


def experiment(profile: TimedProfile, data: Path, results: Path) -> None:
    """The first stage is archaeo:pretrain. The many second stages share one engine, in second_stage.py."""
    folder, lowland = results / "pretraining", sorted((data / "lowland" / "train").glob("*.tif"))
    folder.mkdir(exist_ok=True)
    unlabelled = [
        *lowland[:8],
        *(data / "terrain" / f"{name}.tif" for name in ("slovenia", "westphalia", "canada")),
    ]
    for objective in OBJECTIVES:
        outputs = {"OUTPUT": folder / f"{objective}.safetensors", "REPORT": folder / f"{objective}.html"}
        run = profile.run(
            "pretrain", INPUT=unlabelled, OBJECTIVE=objective, CELL_SIZE=0.5, EPOCHS=_EPOCHS, **outputs
        )
        print(f"{objective}: rebuilds {run.results['EXPLAINED']:.1%} of the variance")
    plateau = heights_at_half_a_metre(data / "laboreiro-mounds" / "dtm.tif")
    with gdal.Open(str(data / "laboreiro-mounds" / "dtm.tif")) as dtm:
        mounds = mound_cells(dtm, data)
    np.savez(
        folder / "ground",
        lowland=np.stack([heights_at_half_a_metre(path)[600:1240, 600:1240] for path in lowland[8:36]]),
        plateau=plateau,
        mounds=2 * mounds,
        cuts=2 * np.array(fold_columns(mounds)),
    )
    subprocess.run(
        [os.environ["ARCHAEO_PYTHON"], "-u", "-m", "benchmarks.in_engine.second_stage", str(folder)],
        check=True,
        cwd=ROOT,
    )
