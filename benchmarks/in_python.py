"""`python in_python.py ALGORITHM RUNS`: prints the results and seconds of each processing.run."""

import json
import sys
import time
from pathlib import Path

qgis_python = Path(sys.prefix, "share", "qgis", "python")
sys.path[:0] = map(
    str, (Path("profiles/default/python/plugins").absolute(), qgis_python, qgis_python / "plugins")
)

from qgis.core import QgsApplication  # noqa: E402

application = QgsApplication([], False)
application.initQgis()

import processing  # noqa: E402
from processing.core.Processing import Processing  # noqa: E402

from archaeo_detect_plugin.plugin import Plugin  # noqa: E402

Processing.initialize()
plugin = Plugin(None)
plugin.initProcessing()
calls = []
for parameters in json.loads(sys.argv[2]):
    started = time.perf_counter()
    results = processing.run(f"archaeo:{sys.argv[1]}", parameters)
    calls.append((results, time.perf_counter() - started))
print(json.dumps(calls, default=str))
plugin.unload()
application.exitQgis()
