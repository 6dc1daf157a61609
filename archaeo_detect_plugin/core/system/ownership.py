"""Who a file belongs to, and whether a running program still claims it, on each system."""

import ctypes
import sys
from pathlib import Path
from typing import BinaryIO

if sys.platform == "win32":
    import msvcrt

    _OWNER_SECURITY_INFORMATION = 1

    def owner_of(path: Path) -> object:
        """A value that is equal for the files of one user."""
        descriptor, needed = ctypes.create_string_buffer(256), ctypes.c_ulong()
        if not ctypes.windll.advapi32.GetFileSecurityW(
            str(path), _OWNER_SECURITY_INFORMATION, descriptor, len(descriptor), ctypes.byref(needed)
        ):
            raise ctypes.WinError()
        # The header's flags differ from file to file. After them, it says where the owner's id starts.
        start = int.from_bytes(descriptor.raw[4:8], "little")
        return descriptor.raw[start:]

    def lock(file: BinaryIO) -> None:
        """Until the file is closed, or the program dies. Raises OSError if another has it."""
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def owner_of(path: Path) -> object:
        """A value that is equal for the files of one user."""
        return path.lstat().st_uid

    def lock(file: BinaryIO) -> None:
        """Until the file is closed, or the program dies. Raises OSError if another has it."""
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
