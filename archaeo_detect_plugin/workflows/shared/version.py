"""Which code this is. Any change to it may change a block, so nobody has to decide whether one does."""

import hashlib
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).absolute().parents[2]


@cache
def code_digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))).hexdigest()
