"""Call R functions, in an R that rpy2 embeds or in the R that hosts this Python."""

import functools
import importlib.util
import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from annimpute._bridge import wire
from annimpute._bridge.installation import INSTALL_R_HINT, find_package_source, find_rscript
from annimpute._bridge.interrupts import forward_interrupts_to_r

# The R package registers its functions here when R hosts this Python, so that rpy2 is not needed.
HOST_FUNCTIONS: dict[str, Callable[..., Any]] = {}
_R_LOCK = threading.RLock()


def call_r(name: str, *arguments: Any) -> Any:
    """Call the function `name` from the R package's source. The package itself need not be installed."""
    with _R_LOCK:
        if name in HOST_FUNCTIONS:
            return HOST_FUNCTIONS[name](*arguments)
        environment = _load_r_functions()
        handler = functools.partial(environment["handleRequest"], environment[name])
        # R's BLAS may load after the thread pool has set its limits, and its threads change the last digits.
        with threadpool_limits(1, "blas"), forward_interrupts_to_r():
            return wire.send_request(lambda request: _from_rpy2(handler(_to_rpy2(request))), *arguments)


@functools.cache
def _load_r_functions() -> Any:
    base = start_r().baseenv
    environment = base["new.env"](parent=base)
    for file_name in ("wire.R", "containers.R", "rImputers.R"):
        base["sys.source"](str(find_package_source() / "R" / file_name), environment)
    return environment


def start_r() -> Any:
    """Return rpy2's low-level interface, which the user's converters do not affect."""
    if (rscript := find_rscript()) is None:
        raise ImportError(f"ai.r needs R, which was not found. {INSTALL_R_HINT} Then run: pip install rpy2")
    if importlib.util.find_spec("rpy2") is None:
        raise ImportError("ai.r needs rpy2, which is not installed. Run: pip install rpy2")
    library_path = os.environ.get("LD_LIBRARY_PATH")
    try:
        import rpy2.robjects  # This import starts R.
    except Exception as error:
        raise ImportError(
            f"rpy2 could not start the R of {rscript}: {error}\n"
            "It needs R 4.5 or later. After changing R, run: pip install --force-reinstall --no-cache-dir rpy2\n"
            "With an R from conda, use the Python of the same conda environment, or restart Python and import "
            "rpy2.robjects before any other library."
        ) from error
    finally:  # rpy2 adds the system's libraries, from which a child Python would load the wrong libpython.
        os.environ.pop("LD_LIBRARY_PATH", None)
        os.environ.update({} if library_path is None else {"LD_LIBRARY_PATH": library_path})
    return rpy2.rinterface


def _to_rpy2(node: Any) -> Any:
    from rpy2 import rinterface
    from rpy2.robjects.numpy2ri import numpy2rpy

    match node:
        case None:
            return rinterface.NULL
        case str():
            return rinterface.StrSexpVector([node])
        case list():
            return rinterface.ListSexpVector([_to_rpy2(item) for item in node])
        case dict():
            named_list = _to_rpy2(list(node.values()))
            named_list.names = rinterface.StrSexpVector(list(node))
            return named_list
        case np.ndarray() if node.dtype == object:  # numpy2rpy turns strings with None into a list.
            strings = rinterface.StrSexpVector(node.ravel("F").tolist())
            return rinterface.baseenv["array"](strings, rinterface.IntSexpVector(node.shape))
        case np.ndarray():
            return numpy2rpy(node)
    return node


def _from_rpy2(node: Any) -> Any:
    from rpy2 import rinterface

    match node.typeof:
        case rinterface.RTYPES.NILSXP:
            return None
        case rinterface.RTYPES.STRSXP if "dim" not in node.list_attrs():
            return node[0]
        case rinterface.RTYPES.STRSXP:
            strings = [None if string is rinterface.NA_Character else string for string in node]
            return np.array(strings, object).reshape(tuple(node.do_slot("dim")), order="F")
        case rinterface.RTYPES.INTSXP | rinterface.RTYPES.REALSXP:
            return np.array(node)
    if node.names == rinterface.NULL:
        return [_from_rpy2(item) for item in node]
    items = dict(zip(node.names, node, strict=True))
    if "type" in items and items["type"][0] == "object":
        return items | {"type": "object"}
    return {name: _from_rpy2(item) for name, item in items.items()}
