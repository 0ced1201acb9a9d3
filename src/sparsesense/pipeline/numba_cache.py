"""A node-local directory for Numba's cache in cluster jobs."""

import os
import tempfile
from pathlib import Path


def create_local_cache_directory() -> Path:
    """Return this user's private directory under TMPDIR, which later jobs on the node reuse."""
    directory = Path(tempfile.gettempdir(), f"sparsesense-numba-{os.getuid()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    # Numba unpickles its cache, so a directory that another user created is unsafe.
    if directory.lstat().st_uid != os.getuid():
        raise PermissionError(f"{directory} belongs to another user; set NUMBA_CACHE_DIR")
    return directory
