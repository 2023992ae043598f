"""Checks that reject a job, before it starts, if it would run out of memory or take hours."""

import psutil

MAX_OPERATIONS = 5e13
"""This takes an hour or more on two cores. Unlike a measured time, a count rejects the same jobs on every machine."""

# Stacks, BLAS's buffers and the compiler reserve address space, and BLAS hangs if it cannot allocate its own.
_RESERVED_ADDRESS_BYTES = 6e8


def get_available_memory() -> float:
    """Return the bytes that are available on the machine and under `ulimit -v`."""
    available, process = psutil.virtual_memory().available, psutil.Process()
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        return min(available, max(limit - process.memory_info().vms - _RESERVED_ADDRESS_BYTES, 0))
    return available


def require_memory(n_bytes: float, job: str, hint: str) -> None:
    if n_bytes > (available := get_available_memory()):
        if not available:
            raise MemoryError(f"{job} exceeds the process's address-space limit. Raise it (ulimit -v).")
        usage = f"needs about {n_bytes / 1e9:,.2f} GB, and {available / 1e9:,.2f} GB is available"
        raise MemoryError(f"{job} {usage}. {hint}")


def require_time(operations: float, job: str, hint: str) -> None:
    if operations > MAX_OPERATIONS:
        raise ValueError(f"{job} would take hours (about {operations:.0e} operations). {hint}")
