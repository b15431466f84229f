"""Where compiled kernels, and everything else that can be rebuilt, are kept."""

import os
from pathlib import Path

CACHE_VARIABLE = "HOPBENCH_CACHE"


def cache_folder() -> Path:
    """`$HOPBENCH_CACHE`, or the user's cache folder. It may not exist yet."""
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(os.path.expanduser(chosen)).absolute()

    import platformdirs

    return platformdirs.user_cache_path("hopbench")


def unwritable(folder: Path, error: OSError) -> str:
    return f"cannot write to the cache folder {folder} ({error.strerror}): set {CACHE_VARIABLE} to another"
