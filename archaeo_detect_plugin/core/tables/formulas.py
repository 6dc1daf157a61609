"""Keeping users' text from running as a formula in a spreadsheet, and getting it back as it was typed."""

import re
from typing import Any

# Text that starts with apostrophes gets one more, so that reading can always take exactly one away.
# In .ods, only GDAL's own prefix makes a formula.
_NEEDS_GUARD = {".csv": re.compile(r"'* *[=+\-@\t\r]"), ".ods": re.compile(r"'* *of:=")}
GUARDED_FORMATS = tuple(_NEEDS_GUARD)


def guarded(value: Any, suffix: str) -> Any:
    """A cell as it is written to a file with this suffix."""
    return f"'{value}" if _needs_guard(value, suffix) else value


def unguarded(value: Any, suffix: str) -> Any:
    """The reverse of `guarded`."""
    return value.removeprefix("'") if _needs_guard(value, suffix) else value


def _needs_guard(value: Any, suffix: str) -> bool:
    pattern = _NEEDS_GUARD.get(suffix.lower())
    return bool(pattern and isinstance(value, str) and pattern.match(value))
