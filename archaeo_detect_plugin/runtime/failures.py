"""The usual ways in which installing or running the engine fails, with their remedies.

Each table pairs what a library prints with the remedy. The first match wins.
"""

import re
from collections.abc import Sequence

from ..core.system.memory import LIMIT_NOTICE, OUT_OF_MEMORY, tells_of_no_memory

_Remedies = Sequence[tuple[Sequence[str], str]]

_INSTALL = "“Install the engine” (archaeo:installengine)"
_CONNECTION = (
    "Check the internet connection and the proxy under Options > Network, or install offline from a folder "
    "of packages."
)
_NO_SPACE = ("No space left", "Errno 28", "WinError 112]", "Disk quota exceeded", "os error 112")
_DISK: _Remedies = (
    (_NO_SPACE, "The disk is full. Free 2 GB, or 8 GB if you have an NVIDIA graphics card, and run again."),
    (
        ("WinError 206]", "Long Path"),
        "A path is too long for Windows. Turn on long paths in Windows, or use a QGIS profile with a "
        "shorter path.",
    ),
    (
        ("Errno 13]", "Errno 30]", "WinError 5]", "WinError 32]"),
        "A file in the engine's folder could not be written. Close any other QGIS, check that you may write "
        "to your QGIS profile folder and that no virus scanner holds it, and run again.",
    ),
)
_NETWORK: _Remedies = (
    (
        ("SOCKS support",),
        "The installer cannot use a SOCKS proxy. Set an HTTP proxy under Options > Network, or install "
        "offline from a folder of packages.",
    ),
    (
        ("407 Proxy Authentication", "Tunnel connection failed: 407"),
        "The proxy wants a login. Give your user name and password under Options > Network.",
    ),
    (
        ("CERTIFICATE_VERIFY_FAILED", "invalid peer certificate"),
        f"The package server's certificate was not accepted, as happens behind some firewalls. {_CONNECTION}",
    ),
    (
        (
            "ProxyError",
            "NewConnectionError",
            "ConnectTimeoutError",
            "ReadTimeoutError",
            "Read timed out",
            "NameResolutionError",
            "Connection aborted",
            "Connection broken",
            "incomplete-download",
            "HTTP error",
        ),
        f"The package server cannot be reached. {_CONNECTION}",
    ),
)
_PACKAGES: _Remedies = (
    (
        ("DO NOT MATCH THE HASHES", ".whl is invalid", "BadZipFile", "Bad CRC"),
        "A package is damaged. Run again or, if you install offline, copy the folder of packages again.",
    ),
)
_NO_VERSION = ("No matching distribution", "not a supported wheel", "ResolutionImpossible")
_SOME_VERSIONS = re.compile(r"\(from versions: \d")
_LOADING: _Remedies = (
    (
        ("No Python at", "did not find executable at"),
        f"The Python that the engine was built on is gone, as happens when QGIS is upgraded. Run {_INSTALL}.",
    ),
    (
        ("WinError 225]", "WinError 1260]", "WinError 4551]", "Application Control policy", "group policy"),
        "Windows' security settings or a virus scanner blocked PyTorch. Ask your administrator to allow the "
        "folder archaeo_engine in your QGIS profile.",
    ),
    (
        ("WinError 193]", "not a valid Win32 application", "file too short", "invalid ELF header"),
        f"A file of the engine is damaged. Run {_INSTALL}.",
    ),
    (
        ("WinError 1114]", "WinError 126]", "WinError 127]", "DLL load failed"),
        "Windows could not load PyTorch's libraries. Install the latest Microsoft Visual C++ "
        "Redistributable (x64), restart QGIS and run “Install the engine” again.",
    ),
    (
        ("different Team IDs", "library validation"),
        "macOS does not let QGIS's Python load PyTorch. Install Python from python.org and run “Install "
        "the engine” again.",
    ),
    (_NO_SPACE, "The disk is full. Free some space and run again."),
    (("ModuleNotFoundError",), f"The engine lacks a package that it needs. Run {_INSTALL}."),
)
# STATUS_NO_MEMORY and STATUS_COMMITMENT_LIMIT
_WINDOWS_NO_MEMORY = (0xC0000017, 0xC000012D)
_KILLED = -9


def explain_death(printed: str, exit_code: int | None) -> str:
    """One line on why the engine ended: the remedy if the failure is known, and the last thing printed."""
    if exit_code == _KILLED:
        return (
            "The system stopped the engine, perhaps for lack of memory. Close other programs and run again."
        )
    limit = re.search(rf"^{LIMIT_NOTICE}.*$", printed, re.MULTILINE)
    printed = printed.replace(limit[0], "") if limit else printed
    out_of_memory = f"{OUT_OF_MEMORY} {limit[0]}" if limit else OUT_OF_MEMORY
    if tells_of_no_memory(printed) or exit_code in _WINDOWS_NO_MEMORY:
        return with_last_line(out_of_memory, printed)
    if remedy := _remedy(_LOADING, printed):
        return with_last_line(remedy, printed)
    # Some libraries crash without a word when they are refused memory.
    if limit and exit_code is not None and exit_code < 0:
        return f"The engine crashed, probably for lack of memory. {limit[0]} Raise that limit and run again."
    if "ImportError" in printed:
        return with_last_line(f"A package of the engine cannot be loaded. Run {_INSTALL}.", printed)
    return with_last_line(f"The engine stopped unexpectedly, with exit code {exit_code}.", printed)


def explain_pip(printed: str, offline: bool) -> str:
    """One line on why pip failed."""
    if not any(sign in printed for sign in _NO_VERSION):
        otherwise = "The engine could not be installed."
    elif offline:
        otherwise = (
            "The folder of packages lacks one that this computer and its Python need. The folder must be "
            "complete, and made for the same system and Python version."
        )
    elif "(from versions: none)" in printed:
        otherwise = (
            "The package server offered nothing for this computer. Either a firewall or proxy refused the "
            f"request, or PyTorch is not available for this system. {_CONNECTION}"
        )
    else:
        otherwise = (
            "A package is not available for this computer and its Python. PyTorch needs 64-bit Windows, a "
            "Linux of 2019 or later, or a Mac with Apple silicon and macOS 14."
        )
    return explain_download(printed, otherwise)


def explain_download(printed: str, otherwise: str) -> str:
    if tells_of_no_memory(printed):
        return with_last_line("The installer ran out of memory. Close other programs and run again.", printed)
    # pip warns of connections that it goes on to mend. Only if it then found no version are they the cause.
    remedy = _remedy((*_DISK, *_PACKAGES, *_NETWORK), _without_retries(printed))
    if remedy is None and "No matching distribution" in printed and not _SOME_VERSIONS.search(printed):
        remedy = _remedy(_NETWORK, printed)
    return with_last_line(remedy or otherwise, printed)


def disk_trouble(printed: str) -> str | None:
    """The remedy, if a command failed because it could not write."""
    remedy = _remedy(_DISK, _without_retries(printed))
    return with_last_line(remedy, printed) if remedy else None


def with_last_line(remedy: str, printed: str) -> str:
    lines = [line for line in printed.splitlines() if line and not line.startswith("[notice]")]
    return f"{remedy} ({lines[-1][:300]})" if lines else remedy


def _remedy(remedies: _Remedies, printed: str) -> str | None:
    return next((text for signs, text in remedies if any(sign in printed for sign in signs)), None)


def _without_retries(printed: str) -> str:
    return "\n".join(line for line in printed.splitlines() if "Retrying" not in line)
