"""Compile functions with Numba, with a disk cache that is optional and never stale."""

import hashlib
import logging
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from numba import njit

logger = logging.getLogger(__name__)


def jit_compile(function: Callable[..., Any], **options: Any) -> Any:
    """Return `numba.njit(function)`, cached on disk if a cache directory is writable."""
    # Numba invalidates its cache only when the function's file changes, although code from other
    # files is compiled into it. Cache files are named after the function, so the digest goes there.
    function.__qualname__ += f"_{_compute_source_digest(function.__module__)}"
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # neither the installation nor the home directory is writable
        _warn_once()
        return njit(**options)(function)


# Without reference counting (`_nrt`), slicing costs nothing, but a kernel cannot allocate.
compile_kernel = partial(jit_compile, _nrt=False)
_INLINE_OPTIONS: dict[str, Any] = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True}
compile_inline: Any = njit(nogil=True, error_model="numpy", **_INLINE_OPTIONS)


@cache
def _compute_source_digest(module_name: str) -> str:
    """Hash the source of a module, and of the package's modules that it imports names from."""
    values = vars(sys.modules[module_name]).values()
    imported_names = {str(getattr(value, "__module__", "")) for value in values}
    package_names = {name for name in imported_names if name.startswith(f"{__package__}.")}
    paths = (sys.modules[name].__file__ or "" for name in sorted({module_name, *package_names}))
    return hashlib.sha256(b"".join(Path(path).read_bytes() for path in paths)).hexdigest()[:12]


@cache
def _warn_once() -> None:
    logger.warning(
        "no cache directory is writable, so kernels are compiled at each start; "
        "set NUMBA_CACHE_DIR to a writable directory"
    )
