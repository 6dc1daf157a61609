"""The engine's entry point: `python -I launch.py`."""

import gc
import os
import sys
from pathlib import Path


def main() -> None:
    # The protocol takes private copies of the pipes before any library can print on them. On
    # Windows, a thread that waits on standard input would also block the loading of libraries.
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # Last on the path, so that no other QGIS plugin can shadow a library.
    sys.path.append(str(Path(__file__).resolve().parents[2]))
    # torchvision would load this compiler where it is installed, at a cost of 100 MB. Nothing is compiled.
    sys.modules["triton"] = None  # type: ignore[assignment]
    # Collecting garbage while torch loads finds none, and takes a fifth of the time.
    gc.disable()
    from archaeo_detect_plugin.core.system.memory import LIMIT_NOTICE, require_headroom

    if limit := _memory_limit():
        print(f"{LIMIT_NOTICE} {limit // 2**20} MB.", file=sys.stderr, flush=True)
    try:
        from archaeo_detect_plugin.engine.server import serve
    finally:
        # Also after a failure, whose own words seldom name a lack of memory.
        require_headroom()
    gc.freeze()
    gc.enable()
    serve(requests, replies)


def _memory_limit() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)


if __name__ == "__main__":
    main()
