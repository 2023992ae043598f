"""Forward Ctrl-C to an embedded R. A process has one SIGINT handler, and rpy2's never notifies R."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import PYFUNCTYPE, c_int, c_void_p, pythonapi

# When R hosts this Python, the handler is a C function, which `signal` can neither read nor restore.
_get_c_handler = PYFUNCTYPE(c_void_p, c_int)(("PyOS_getsig", pythonapi))
_set_c_handler = PYFUNCTYPE(c_void_p, c_int, c_void_p)(("PyOS_setsig", pythonapi))


@contextmanager
def forward_interrupts_to_r() -> Iterator[None]:
    from rpy2.rinterface_lib.openrlib import rlib

    if threading.current_thread() is not threading.main_thread():  # Only the main thread receives signals.
        yield
        return
    flag_name = "UserBreak" if os.name == "nt" else "R_interrupts_pending"
    interrupted = threading.Event()

    def interrupt_r(*_: object) -> None:
        interrupted.set()
        setattr(rlib, flag_name, 1)

    c_handler = _get_c_handler(signal.SIGINT)
    python_handler = signal.signal(signal.SIGINT, interrupt_r)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL if python_handler is None else python_handler)
        _set_c_handler(signal.SIGINT, c_handler)
        if interrupted.is_set():
            setattr(rlib, flag_name, 0)
            raise KeyboardInterrupt from None
