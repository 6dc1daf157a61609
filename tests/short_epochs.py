"""Launches the real engine with shorter epochs."""

import runpy
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PATCHES_FOR_CLASS_WEIGHTS = 8


def launch(steps):
    sys.path.append(str(ROOT))
    from archaeo_detect_plugin.engine.training.recipes import _Run

    schedule, shares = _Run.schedule, _Run.shares
    _Run.schedule = lambda run, usual_steps, *others, **named: schedule(run, steps, *others, **named)
    _Run.shares = lambda run, patches, count: shares(run, patches, PATCHES_FOR_CLASS_WEIGHTS)
    runpy.run_path(str(ROOT / "archaeo_detect_plugin" / "engine" / "launch.py"), run_name="__main__")
