# Every target installs what it needs under .envs/. Only make and micromamba, mamba or conda must be there.
QGIS_VERSION ?= 3.44
DATA ?= ../shared/data
DTMS ?= $(DATA)/lowland/train $(DATA)/terrain $(DATA)/broborg

QGIS_ENV := $(CURDIR)/.envs/qgis-$(QGIS_VERSION)
ENGINE_ENV := $(CURDIR)/.envs/engine
QGIS_READY := .envs/qgis-$(QGIS_VERSION)/.ready
ENGINE_READY := .envs/engine/.ready
WINDOWS_ENV := $(CURDIR)/.envs/windows
WINDOWS_READY := .envs/windows/.ready
OLD_PYTHON := .envs/python-3.9/bin/python
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda || echo "$${MAMBA_EXE:-$$CONDA_EXE}")
# conda holds back a command's output unless told not to. Its activation turns PROJ's downloads on.
IN_QGIS := "$(CONDA)" run $(if $(filter conda,$(notdir $(CONDA))),--no-capture-output) -p "$(QGIS_ENV)" env PROJ_NETWORK=OFF
PACKAGE := archaeo_detect_plugin
ZIP := dist/$(PACKAGE)-$(shell sed -n 's/^version=//p' metadata.txt).zip

export ARCHAEO_PYTHON := $(ENGINE_ENV)/bin/python
export QT_QPA_PLATFORM := offscreen

.PHONY: demo test test-windows lint zip bench bench-engine model reference screenshot

demo: zip $(ENGINE_READY)
	$(IN_QGIS) python -m docs.demo $(if $(DTM),"$(DTM)")

# The engine's tests run beside the others, and the target fails if either set does.
# Tests start hundreds of engines. With huge pages, Linux spends less time on giving each its memory.
test: export GLIBC_TUNABLES := glibc.malloc.hugetlb=1
test: zip $(ENGINE_READY) $(OLD_PYTHON)
	OMP_NUM_THREADS=1 "$(ARCHAEO_PYTHON)" -m pytest tests/engine > build/engine-tests.log 2>&1 & engine=$$!; \
	$(IN_QGIS) OMP_NUM_THREADS=1 python -m pytest tests --ignore tests/engine -n 2 --dist worksteal; in_qgis=$$?; \
	wait $$engine; in_engine=$$?; \
	cat build/engine-tests.log; \
	test $$in_qgis = 0 && test $$in_engine = 0

# The same detection runs on Linux first, for the tests to compare with.
test-windows: $(ENGINE_READY) $(WINDOWS_READY)
	"$(ARCHAEO_PYTHON)" -m tests.windows.detection
	env -u ARCHAEO_PYTHON tests/windows/python.sh "$(WINDOWS_ENV)" -m pytest tests/windows $(if $(ONLY),-k "$(ONLY)")

lint: zip $(ENGINE_READY)
	$(IN_QGIS) ruff check .
	$(IN_QGIS) ruff format --check .
	$(IN_QGIS) mypy $(PACKAGE) models/build.py docs benchmarks --exclude '/engine/|^benchmarks/(peers|in_engine)/'
	$(IN_QGIS) mypy $(PACKAGE)/engine benchmarks/in_engine benchmarks/peers --python-executable "$(ARCHAEO_PYTHON)" --follow-imports silent --cache-dir .mypy_cache/engine
	$(IN_QGIS) lint-imports
	$(IN_QGIS) bandit --quiet --recursive build/zip
	cd build/zip && find . -type f -exec $(IN_QGIS) detect-secrets-hook {} +

# Staged as real copies: the checkout reaches metadata.txt and models/ through symbolic links.
zip: $(QGIS_READY)
	rm -rf build/zip dist
	mkdir -p build/zip/$(PACKAGE)/models dist
	find $(PACKAGE) -type f ! -name '*.pyc' | tar -cf - -T - | tar -xf - -C build/zip
	cp metadata.txt LICENSE build/zip/$(PACKAGE)/
	cp models/*.safetensors models/README.md models/gallery.jpg build/zip/$(PACKAGE)/models/
	cd build/zip && "$(QGIS_ENV)/bin/python" -m zipfile -c ../../$(ZIP) $(PACKAGE)

bench: zip $(ENGINE_READY)
	"$(ARCHAEO_PYTHON)" -m pip install --quiet -r benchmarks/requirements.txt
	$(IN_QGIS) python -u -m benchmarks --data "$(DATA)" $(ONLY)

bench-engine: $(ENGINE_READY)
	"$(ARCHAEO_PYTHON)" -m benchmarks.in_engine.throughput

model: $(ENGINE_READY)
	$(IN_QGIS) python -u -m models.build $(DTMS)

reference: $(QGIS_READY)
	$(IN_QGIS) python -m docs.reference docs/reference.md

screenshot: zip $(ENGINE_READY)
	QT_QPA_PLATFORM=xcb xvfb-run -a -s "-screen 0 1700x1000x24 -dpi 96" $(IN_QGIS) python -m docs.screenshot "$(DATA)"

$(QGIS_READY): requirements-dev.txt
	@test -n "$(CONDA)" || { echo "QGIS comes from conda-forge: install micromamba, mamba or conda, and run make again." >&2; exit 1; }
	test -x "$(QGIS_ENV)/bin/qgis_process" || "$(CONDA)" create --yes --quiet -p "$(QGIS_ENV)" --override-channels -c conda-forge qgis=$(QGIS_VERSION) python=3.11 pip
	"$(QGIS_ENV)/bin/python" -m pip install --quiet -r requirements-dev.txt
	touch $@

# torch stays out of the QGIS environment: conda's build displaces the OpenBLAS that qgis_process needs.
$(ENGINE_READY): requirements-engine-dev.txt requirements-rvt.txt $(PACKAGE)/runtime/requirements.txt | $(QGIS_READY)
	test -x "$(ARCHAEO_PYTHON)" || "$(QGIS_ENV)/bin/python" -m venv "$(ENGINE_ENV)"
	"$(ARCHAEO_PYTHON)" -m pip install --quiet -r requirements-engine-dev.txt
	"$(ARCHAEO_PYTHON)" -m pip install --quiet --no-deps -r requirements-rvt.txt
	touch $@

# The Python of QGIS 3.40 for macOS, on which the plugin must say that it is too old.
$(OLD_PYTHON): | $(QGIS_READY)
	"$(CONDA)" create --yes --quiet -p "$(CURDIR)/.envs/python-3.9" --override-channels -c conda-forge python=3.9

$(WINDOWS_READY): tests/windows/set_up.sh tests/windows/requirements.txt | $(QGIS_READY)
	tests/windows/set_up.sh "$(CONDA)" "$(WINDOWS_ENV)"
	touch $@
