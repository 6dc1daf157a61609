"""`make screenshot`: run the algorithms in the real QGIS window, from the zip, and photograph it."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.clean_profile import ROOT, CleanProfile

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
    page, picture = Path(folder, "catalogue.html"), ROOT / "docs" / "catalogue.jpg"
    offline = "--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    shot = (
        f"--user-data-dir={folder}/browser",
        "--hide-scrollbars",
        "--window-size=720,1300",
        f"--screenshot={picture}",
    )
    subprocess.run(["chromium", *offline, *as_root, *shot, page.as_uri()], check=True, timeout=60)
