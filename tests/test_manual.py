"""The manual's commands work, and its reference and links are true."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal

from tests import landscape, support
from tests.tiles import write_tiles

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "models" / "README.md"])
# Each with what runs it. The installer and the download get a tiny wheel in place of PyTorch.
ELSEWHERE = {
    "make test": ".ci/run",
    "make demo": "test_the_demo_draws_a_picture",
    "qgis_process plugins enable": "tests/clean_profile.py",
    "qgis_process run archaeo:installengine": "tests/runtime/test_install.py",
    "python -m pip download": "tests/runtime/test_install.py",
}


def commands_of(page):
    lines = "".join(re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)).splitlines()
    return [shlex.split(line, comments=True) for line in lines if not line.startswith(tuple(ELSEWHERE))]


@pytest.fixture(scope="module")
def originals(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    heights = landscape.heights(rows=600, columns=600)
    for name in ("dtm", "north", "south"):
        landscape.write_raster(folder / f"{name}.tif", heights)
    write_tiles(folder / "tiles", heights, 300, 300)
    landscape.write_raster(
        folder / "tm.tif", np.random.default_rng(0).integers(1, 255, (7, 60, 60), np.uint8)
    )
    barrows = [(support.point(site.east, site.south), {"kind": site.name}) for site in landscape.SITES[:5]]
    support.write_layer(folder / "inventory.gpkg", barrows)
    support.write_layer(folder / "south.gpkg", [(support.box(0, 0, 300, 300), {})])
    run("detect", INPUT=folder / "dtm.tif", OUTPUT=folder / "reviewed.gpkg")
    support.edit_layer(folder / "reviewed.gpkg", {0: {"verdict": "accepted"}, 1: {"verdict": "rejected"}})
    return folder


@pytest.fixture
def users_files(originals, weights, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DASK_TEMPORARY_DIRECTORY", str(tmp_path))


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=lambda page: page.stem)
def test_its_commands_run_in_order(run, provider, short_epochs, users_files, weights, page):
    """Through processing.run, and with one short epoch of training, so that it takes seconds."""
    with ExitStack() as stack:
        for words in commands_of(page):
            if words[0] == "dask":
                process = stack.enter_context(subprocess.Popen(words[:-1], stderr=subprocess.DEVNULL))
                stack.callback(process.terminate)
                support.wait_until(Path("cluster.json").exists)
                continue
            assert words[:2] == ["qgis_process", "run"]
            algorithm = provider.algorithm(words[2].removeprefix("archaeo:"))
            given = dict(word.removeprefix("--").split("=") for word in words[3:] if word != "--json")
            run(
                algorithm.name(),
                **given,
                **({"EPOCHS": 1} if algorithm.parameterDefinition("EPOCHS") else {}),
            )
            written = [given[name] for name in given if algorithm.parameterDefinition(name).isDestination()]
            assert written
            assert all(Path(name).stat().st_size for name in written)


def run_script(module, argument, folder):
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    subprocess.run([sys.executable, "-m", module, argument], cwd=folder, env=variables, check=True)


def test_the_demo_draws_a_picture(dtm, tmp_path):
    """What `make demo DTM=…` runs."""
    run_script("docs.demo", dtm, tmp_path)
    assert len(support.read_layer(tmp_path / "build" / "demo" / "detections.gpkg")) == len(landscape.SITES)
    assert gdal.Open(str(tmp_path / "build" / "demo" / "detections.png")).RasterXSize == 1600


def test_the_reference_is_up_to_date(tmp_path):
    run_script("docs.reference", "reference.md", tmp_path)
    stored, fresh = (folder / "reference.md" for folder in (ROOT / "docs", tmp_path))
    assert stored.read_text("utf-8") == fresh.read_text("utf-8"), "run make reference"


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
                ], (page.name, anchor)
