"""The cache folder, which holds compiled kernels and everything else that can be rebuilt."""

import errno
import os
from pathlib import Path

CACHE_VARIABLE = "HOPBENCH_CACHE"


def cache_folder() -> Path:
    """`$HOPBENCH_CACHE`, or the user's cache folder. It may not exist yet."""
    if configured := os.environ.get(CACHE_VARIABLE):
        return Path(os.path.expanduser(configured)).absolute()

    import platformdirs

    return platformdirs.user_cache_path("hopbench")


def unwritable(folder: Path, error: OSError) -> str:
    """The error message for a cache folder that cannot be written to."""
    fix = "free some space, or set" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "set"
    return f"cannot write to the cache folder {folder} ({error.strerror}): {fix} {CACHE_VARIABLE} to another"
