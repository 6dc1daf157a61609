from importlib.util import find_spec

from hypothesis import settings

# The engine's tests run in a Python without QGIS.
pytest_plugins = ["tests.qgis_fixtures"] if find_spec("qgis") else []

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# These train networks or start programs. At the end of a run, one of them would leave the other core idle.
LONG_TESTS = (
    "tests/workflows/train/",
    "tests/workflows/review/",
    "tests/workflows/survey/",
    "tests/algorithms/test_train.py",
    "tests/runtime/test_install.py",
    "tests/test_manual.py",
    "tests/test_qgis_process.py",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(LONG_TESTS))
