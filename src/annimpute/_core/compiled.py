"""Decorators that compile hot loops: serial, cached, and without the GIL, so that they run on the thread pool."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache

from annimpute._core.warnings import InstallationWarning, warn

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_FASTMATH_FLAGS = {"reassoc", "contract", "arcp", "nsz"}


class _FaultTolerantCache(FunctionCache):
    """A cache only saves time, so a corrupt file or a full disk must not raise an error."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling can raise anything. The function is compiled and stored again.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception as error:
            warn(
                InstallationWarning,
                f"The cache of compiled code cannot be written ({type(error).__name__}), so each start is slow.",
                f"Delete {self.cache_path}, or set NUMBA_CACHE_DIR to a directory with free space.",
            )


def compile_kernel(
    function: Callable[..., Any], fastmath: set[str] | bool = _FASTMATH_FLAGS
) -> Callable[..., Any]:
    compiled: Any = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(RuntimeError):  # Neither the package directory nor the home directory is writable.
        compiled._cache = _FaultTolerantCache(function)  # `cache=True` would set a plain `FunctionCache`.
    return compiled


def compile_strict_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile without fastmath, so that floating-point operations keep their order."""
    return compile_kernel(function, fastmath=False)
