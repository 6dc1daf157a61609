"""A digest of the plugin's code. A survey reuses only blocks that the very same code has searched."""

import hashlib
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).absolute().parents[2]


@cache
def code_digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))).hexdigest()
