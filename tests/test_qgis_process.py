"""qgis_process, from the built zip, in a clean profile."""

import json
import shutil
import signal
import subprocess
import zipfile

import psutil
import pytest

from archaeo_detect_plugin.workflows.shared.search import BUNDLED_MODEL
from tests import landscape
from tests.clean_profile import built_zip, flags
from tests.support import dark_picture, read_layer, wait_until


def test_the_zip_holds_real_files_and_is_small():
    with zipfile.ZipFile(built_zip()) as archive:
        names = {name.removeprefix("archaeo_detect_plugin/") for name in archive.namelist()}
        assert (
            archive.read("archaeo_detect_plugin/models/earthworks.safetensors") == BUNDLED_MODEL.read_bytes()
        )
    assert {"LICENSE", "metadata.txt", "runtime/requirements.txt"} <= names
    assert not [name for name in names if "__pycache__" in name]
    assert built_zip().stat().st_size < 25e6


def test_detect_with_json_under_an_awkward_path(profile, dtm):
    folder = profile.folder
    inputs = {
        "INPUT": shutil.copy(dtm, folder / "højde.tif").name,
        "MODEL": shutil.copy(BUNDLED_MODEL, folder / "模型.safetensors"),
    }
    done = profile.command(
        "run",
        "archaeo:detect",
        "--json",
        *flags({**inputs, "OUTPUT": folder / "nálezy.gpkg", "DEVICE": "cpu"}),
    )
    results = json.loads(done.stdout)["results"]
    assert done.returncode == 0
    assert len(read_layer(results["OUTPUT"])) == results["COUNT"] == len(landscape.SITES)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"AREA": "0,1,0,1"}, "area lies outside"), ({"MINAREA": 3}, "Did you mean MIN_AREA")],
)
def test_a_refusal_exits_with_1(profile, dtm, tmp_path, options, cause):
    done = profile.command(
        "run", "archaeo:detect", "--json", *flags({"INPUT": dtm, "OUTPUT": tmp_path / "o.gpkg", **options})
    )
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr + done.stdout) == (
        1,
        True,
        False,
    )
    assert not list(tmp_path.iterdir())


def test_without_an_engine_it_loads_and_says_what_to_do(profile, dtm, tmp_path, monkeypatch):
    monkeypatch.delitem(profile.variables, "ARCHAEO_PYTHON")
    listed = json.loads(profile.command("list", "--json").stdout)["providers"]["archaeo"]["algorithms"]
    assert {name.removeprefix("archaeo:") for name in listed} == {
        "detect",
        "evaluate",
        "findsimilar",
        "rerank",
        "installengine",
        "pretrain",
        "clustermap",
        "trainspectral",
        "compareclasses",
        "relief",
        "survey",
        "fieldlist",
        "newfinds",
        "train",
    }
    done = profile.command("run", "archaeo:detect", *flags({"INPUT": dtm, "OUTPUT": tmp_path / "o.gpkg"}))
    assert (done.returncode, "Run “Install the engine”" in done.stderr, "Traceback" in done.stderr) == (
        1,
        True,
        False,
    )


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 1), (signal.SIGKILL, -9)])
def test_ctrl_c_and_a_kill_leave_the_earlier_output_and_no_engine(
    profile, colour_model, tmp_path, stop, code
):
    image, output = landscape.write_raster(tmp_path / "i.tif", dark_picture(4000, 4000)), tmp_path / "c.tif"
    output.write_bytes(b"earlier")
    options = flags(
        {"INPUT": image, "MODEL": colour_model, "OUTPUT": tmp_path / "o.gpkg", "OUTPUT_CLASSES": output}
    )
    with profile.start(
        "run", "archaeo:detect", *options, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        next(line for line in process.stdout if line.startswith("Searching"))
        (engine,) = psutil.Process(process.pid).children()
        process.send_signal(stop)
        assert process.wait(30) == code
    wait_until(lambda: not engine.is_running() or engine.status() == "zombie", 30)
    assert output.read_bytes() == b"earlier"
    assert not (tmp_path / "o.gpkg").exists()
