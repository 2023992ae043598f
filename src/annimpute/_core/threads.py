"""The thread pool and its progress bar.

Work is split into chunks that do not depend on the number of threads, and BLAS runs on one thread inside
each chunk, so results are the same at any `n_jobs`.
"""

import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from typing import Any, Self

PROGRESS_DELAY_SECONDS = 2.0


class Pool:
    """Use as `with Pool(n_jobs) as pool`. As in joblib, `n_jobs=-2` uses all cores but one. None uses all."""

    def __init__(self, n_jobs: int | None = None, label: str = "") -> None:
        n_cores = os.process_cpu_count() or 1
        n_jobs = -1 if n_jobs is None else n_jobs
        self.n_threads = n_jobs if n_jobs > 0 else max(1, n_cores + 1 + n_jobs)
        self._label = label
        self._start_time = time.monotonic()
        self._executor = ThreadPoolExecutor(self.n_threads, initializer=_SERIAL_BLAS.limit_threads)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._cleanup.enter_context(_SERIAL_BLAS.hold_limit())
        self._cleanup.callback(self._executor.shutdown, cancel_futures=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], stage: str | None = ""
    ) -> list[Result]:
        """Apply `function` to `items`, in order. `stage=None` hides the progress bar, for use inside `track`."""
        is_parallel = self.n_threads > 1 and len(items) > 1
        results = self._executor.map(ContextBound(function), items) if is_parallel else map(function, items)
        return list(results if stage is None else self.track(results, stage, total=len(items)))

    def track[Item](self, items: Iterable[Item], stage: str = "", total: int | None = None) -> Iterable[Item]:
        """Iterate over `items`, with a progress bar once the pool is `PROGRESS_DELAY_SECONDS` old."""
        if not (sys.stderr and sys.stderr.isatty()) and "ipykernel" not in sys.modules:
            return items
        from tqdm import tqdm

        delay = max(0.0, PROGRESS_DELAY_SECONDS - (time.monotonic() - self._start_time))
        return tqdm(items, desc=f"{self._label} {stage}".strip(), total=total, delay=delay, leave=False)


class ContextBound[**Parameters, Result]:
    """A function that runs with the context variables of the thread that bound it.

    Worker threads start with an empty context, without the caller's interface, NumPy error state or, under
    `-X context_aware_warnings=1`, warning filters.
    """

    def __init__(self, function: Callable[Parameters, Result]) -> None:
        self._function, self._context = function, copy_context()

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return self._context.copy().run(self._function, *args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        """A context cannot be pickled, so another process binds the function to its own."""
        return type(self), (self._function,)


class _SerialBlas:
    """A reference-counted limit, so that calls that overlap in several threads restore the original setting."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._reference_count = 0
        self._first_limiter: Any = None

    @functools.cached_property
    def _controller(self) -> Any:
        import scipy.linalg  # noqa: F401  SciPy bundles its own BLAS, which threadpoolctl finds only once loaded.
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    def limit_threads(self) -> Any:
        """Some builds of BLAS have a limit for each thread, so every thread that computes calls this."""
        with self._lock:
            limiter = self._controller.limit(limits=1, user_api="blas")
            # threadpoolctl ignores all threads but the one that set a limit, until that leaves a `with` block.
            with self._controller.limit():
                return limiter

    @contextmanager
    def hold_limit(self) -> Iterator[None]:
        with self._lock:
            limiter = self.limit_threads()
            if self._reference_count == 0:
                self._first_limiter = limiter
            self._reference_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._reference_count -= 1
                if self._reference_count == 0:
                    with self._first_limiter:  # Exiting the limiter restores the original setting.
                        pass


_SERIAL_BLAS = _SerialBlas()
