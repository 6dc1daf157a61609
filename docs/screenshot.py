"""`make screenshot`: run the algorithms in the real QGIS window, from the zip, and photograph it."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.clean_profile import ROOT, CleanProfile

with TemporaryDirectory() as folder:
    variables = CleanProfile(Path(folder)).variables
    variables |= {"SCREENSHOT_DATA": str(Path(sys.argv[1]).absolute()), "PYTHONPATH": str(ROOT)}
    settings = Path(folder, "global.ini")
    settings.write_text("[PythonPlugins]\narchaeo_detect_plugin=true\nprocessing=true\n", "utf-8")
    script = Path(__file__).with_name("screenshot_in_qgis.py")
    options = [
        "--nologo",
        "--noversioncheck",
        "--profiles-path",
        folder,
        "--globalsettingsfile",
        str(settings),
    ]
    subprocess.run(["qgis", *options, "--code", str(script)], env=variables, check=True, timeout=180)
