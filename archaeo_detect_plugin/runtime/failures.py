"""Known ways in which installing or starting the engine fails, with their remedies."""

_CONNECTION = (
    "Check the internet connection and the proxy under Options > Network, or install offline from a folder "
    "of wheels."
)
# The first match wins: pip also says "No matching distribution" when it has no connection.
_KNOWN = (
    (
        ("WinError 1114", "WinError 126", "DLL load failed"),
        "Windows could not load PyTorch's libraries. Install the latest Microsoft Visual C++ "
        "Redistributable (x64), restart QGIS and run “Install the engine” again.",
    ),
    (
        ("No space left", "WinError 112", "Disk quota exceeded"),
        "The disk is full. Free 2 GB, or 8 GB for the cuda build, and run again.",
    ),
    (
        ("WinError 206", "Long Path"),
        "A path is too long for Windows. Turn on long paths in Windows, or use a QGIS profile with a "
        "shorter path.",
    ),
    (
        ("different Team IDs", "library validation"),
        "macOS does not let QGIS's Python load PyTorch. Install Python from python.org and run “Install "
        "the engine” again.",
    ),
    (
        ("SOCKS support",),
        "pip cannot use a SOCKS proxy. Set an HTTP proxy under Options > Network, or install offline from "
        "a folder of wheels.",
    ),
    (
        ("CERTIFICATE_VERIFY_FAILED",),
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
        ),
        f"The package server cannot be reached. {_CONNECTION}",
    ),
    (
        ("No matching distribution", "not a supported wheel", "ResolutionImpossible"),
        "A package has no wheel for this computer and Python. PyTorch needs 64-bit Windows or Linux, or a "
        "Mac with Apple silicon. A folder of wheels must be complete, and made for the same system and "
        "Python version.",
    ),
    (
        ("ModuleNotFoundError", "ImportError"),
        "The engine lacks a package that it needs. Run “Install the engine” (archaeo:installengine).",
    ),
)


def explain(printed: str, otherwise: str) -> str:
    """One line: the remedy if the failure is known, and the last thing printed."""
    remedy = next((text for signs, text in _KNOWN if any(sign in printed for sign in signs)), otherwise)
    lines = [line for line in printed.splitlines() if line and not line.startswith("[notice]")]
    return f"{remedy} ({lines[-1][:300]})" if lines else remedy
