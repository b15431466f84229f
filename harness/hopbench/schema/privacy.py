"""Keeping this machine's paths out of records, which are made to be shared."""

import os
import re
from pathlib import Path

from hopkernels.cache import cache_folder

_INSTALLED = re.compile(r"""(?<![\w.])/[^\s"':]*/(?:site-packages|dist-packages|lib/python3\.\d+)/""")
_OURS = re.compile(r"""(?<![\w.])/[^\s"':]*/(?=(?:hopbench|hopsampler|hopkernels)/[\w/]+\.py)""")
# Where a C++ library was built, as gloo's errors give it.
_BUILT = re.compile(r"(?<=\[)/[^\s\]]*/(?=[\w-]+\.(?:cc|cpp|h):\d+\])")


def without_paths(text: str) -> str:
    """`text` with the folders of installed code, the cache, the working folder and the home cut off."""
    text = text.replace(f"{Path(__file__).parents[2]}/", "")
    text = _OURS.sub("", _INSTALLED.sub("", _BUILT.sub("", text)))
    for folder, name in ((cache_folder(), "$HOPBENCH_CACHE/"), (os.getcwd(), ""), (os.path.expanduser("~"), "~/")):
        if len(str(folder)) > 1:
            # Processes that crash at once write into each other's lines, so a path can follow a letter.
            start = "" if len(Path(folder).parts) > 2 else r"(?<![\w.])"
            text = re.sub(rf"{start}{re.escape(str(folder))}/", name, text)
    return text
