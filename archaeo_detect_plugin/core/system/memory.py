"""Recognising a lack of memory, which every library reports in words of its own."""

OUT_OF_MEMORY = "The engine ran out of memory. Close other programs and run again."
# The engine prints this first, with the amount, where a cluster or an administrator has set a limit.
LIMIT_NOTICE = "Its memory is limited to"
_HEADROOM_BYTES = 256 * 2**20

_SIGNS = (
    # Python, numpy and the C++ and Rust libraries
    "MemoryError",
    "bad_alloc",
    "bad allocation",
    "memory allocation of",
    # torch on the CPU, on CUDA and on MPS, and the libraries that compute for it
    "DefaultCPUAllocator",
    "out of memory",
    "Out of memory",
    "_ALLOC_FAILED",
    "_ALLOCATION_FAILED",
    "Invalid buffer size",
    "Memory allocation",
    # A thread needs memory for its stack.
    "can't start new thread",
    "Thread creation failed",
    "pthread_create failed",
    "Cannot create thread",
    # Linux and macOS, and their loaders of libraries
    "Cannot allocate memory",
    "cannot allocate memory for",
    "failed to map segment",
    "cannot map zero-fill pages",
    # Windows. Its messages come in the user's language, and only some come with their number.
    "[WinError 8]",
    "[WinError 14]",
    "[WinError 1450]",
    "[WinError 1455]",
    "paging file is too small",
    "Not enough memory",
)


def require_headroom() -> None:
    """Raise MemoryError if little is left. Some libraries hang or crash if they run out while they load."""
    # The pages are reserved and never touched, so this takes no time.
    bytes(_HEADROOM_BYTES)


def tells_of_no_memory(text: str) -> bool:
    return any(sign in text for sign in _SIGNS)


def is_out_of_memory(error: BaseException) -> bool:
    """Also if it was raised again as something else, such as "the model is damaged"."""
    if error.__cause__ is not None and is_out_of_memory(error.__cause__):
        return True
    return isinstance(error, MemoryError) or tells_of_no_memory(f"{type(error).__name__}: {error}")
