from importlib.util import find_spec

from hypothesis import settings

# The engine's tests run in a Python without QGIS.
pytest_plugins = ["tests.qgis_fixtures"] if find_spec("qgis") else []

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
