"""Each failure gets the remedy for its own cause."""

import sys
from pathlib import Path

import pytest

from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.core.requests.self_check import CheckEngine
from archaeo_detect_plugin.runtime import client
from archaeo_detect_plugin.runtime.client import Engine
from archaeo_detect_plugin.runtime.failures import explain_death, explain_pip
from tests.support import engine_python

RETRY = "WARNING: Retrying (Retry(total=4)) after connection broken by 'ReadTimeoutError'\n"
NO_MATCH = "ERROR: No matching distribution found for torch"


def versions_seen(text):
    return f"ERROR: Could not find a version that satisfies torch (from versions: {text})\n{NO_MATCH}"


@pytest.mark.parametrize("megabytes", [60, 400])
def test_an_engine_with_too_little_memory_says_so(tmp_path, megabytes):
    limited = tmp_path / "python"
    limited.write_text(f'#!/bin/sh\nulimit -v {megabytes * 1024}\nexec "{engine_python()}" "$@"\n')
    limited.chmod(0o755)
    with (
        pytest.raises(UserError, match=f"^The engine ran out of memory.* limited to {megabytes} MB"),
        Engine(limited, Progress()) as engine,
    ):
        engine.ask(CheckEngine())


def test_a_reply_that_qgis_has_no_memory_for_ends_the_job(monkeypatch):
    def read_message(stream):
        raise MemoryError

    monkeypatch.setattr(client, "read_message", read_message)
    with pytest.raises(MemoryError), Engine(Path(sys.executable), Progress()) as engine:
        engine.ask(CheckEngine())


@pytest.mark.parametrize(
    ("printed", "code"),
    [
        ("ImportError: libtorch_cpu.so: failed to map segment from shared object", 1),
        ('OSError: [WinError 1455] Die Auslagerungsdatei ist zu klein. Error loading "shm.dll"', 1),
        ("ImportError: DLL load failed while importing _C: The paging file is too small", 1),
        ("terminate called after throwing an instance of 'std::bad_alloc'", -6),
        ("OpenBLAS error: Memory allocation still failed after 10 retries, giving up.", 1),
        ("RuntimeError: can't start new thread", 1),
        ("libgomp: Thread creation failed: Resource temporarily unavailable", 1),
        ("cannot allocate memory for thread-local data: ABORT", 127),
        ("Its memory is limited to 600 MB.", -11),
        ("", 0xC000012D),
        ("", -9),
    ],
)
def test_every_kind_of_too_little_memory(printed, code):
    advice = explain_death(printed, code)
    assert "of memory" in advice
    assert "Install" not in advice


@pytest.mark.parametrize(
    ("printed", "remedy"),
    [
        ('OSError: [WinError 1114] DLL initialization routine failed. Error loading "c10.dll"', "Visual C++"),
        ("ImportError: DLL load failed: An Application Control policy has blocked this file.", "security"),
        ("ImportError: DLL load failed: %1 is not a valid Win32 application.", "damaged"),
        ("ImportError: libgomp.so: cannot allocate memory in static TLS block", "cannot be loaded"),
        ("ImportError: libtorch_cuda.so: undefined symbol: ncclCommResume", "cannot be loaded"),
        ("No Python at '\"C:\\QGIS 3.40.1\\apps\\Python312\\python.exe'", "QGIS is upgraded"),
        ("OSError: [Errno 28] No space left on device", "Free some space"),
        ("Its memory is limited to 64000 MB.\nKeyError: 'x'", "unexpectedly, with exit code 1. (KeyError"),
    ],
)
def test_why_an_engine_died(printed, remedy):
    assert remedy in explain_death(printed, 1)


@pytest.mark.parametrize(
    ("printed", "remedy"),
    [
        (NO_MATCH, "A package is not available for this computer"),
        (f"Retrying after NewConnectionError\n{NO_MATCH}", "cannot be reached"),
        (RETRY + versions_seen("none"), "cannot be reached"),
        (RETRY + versions_seen("2.2.1, 2.2.2"), "A package is not available for this computer"),
        (versions_seen("none"), "firewall or proxy refused"),
        (f"Retrying after ProxyError(OSError('Tunnel connection failed: 407'))\n{NO_MATCH}", "wants a login"),
        (
            RETRY + "ERROR: Could not install packages due to an OSError: [WinError 32] in use",
            "virus scanner",
        ),
        (RETRY + "ERROR: THESE PACKAGES DO NOT MATCH THE HASHES", "damaged"),
        (RETRY + "ERROR: something else", "could not be installed"),
        (f"Retrying after NewConnectionError: [Errno 13] Permission denied\n{NO_MATCH}", "cannot be reached"),
        ("OSError: [Errno 28] No space left on device", "Free 2 GB"),
        ("MemoryError", "ran out of memory"),
    ],
)
def test_why_pip_failed(printed, remedy):
    assert remedy in explain_pip(printed, offline=False)


def test_offline_it_is_the_folder_that_lacks_a_wheel():
    assert "folder of packages lacks" in explain_pip(versions_seen("none"), offline=True)
