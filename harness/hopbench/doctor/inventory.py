"""The child that tries an interpreter's frameworks. It needs only the standard library, and any import may crash it."""

import multiprocessing
import platform
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module, metadata
from importlib.util import find_spec

from hopbench.processes.channel import Channel, Message

# Each module, and the names that it is installed under.
PACKAGES = {
    "numpy": ("numpy",),
    "torch": ("torch",),
    "numba": ("numba",),
    "triton": ("triton",),
    "pyg_lib": ("pyg_lib",),
    "torch_sparse": ("torch_sparse",),
    "torch_scatter": ("torch_scatter",),
    "torch_cluster": ("torch_cluster",),
    "torch_geometric": ("torch_geometric", "pyg-nightly"),
    "dgl": ("dgl",),
    "dgl.graphbolt": ("dgl",),
}


def _python() -> Message:
    """Versions are read from the installed files, since a package that does not match may not import."""
    present = {}
    for module, names in PACKAGES.items():
        if find_spec(module.partition(".")[0]):
            present[module] = ""
            for name in names:
                with suppress(metadata.PackageNotFoundError):
                    present[module] = metadata.version(name)
    return {"python": platform.python_version(), "start_method": multiprocessing.get_start_method(), "present": present}


def _import(module: str) -> Message:
    loaded = import_module(module)
    found = {"version": str(getattr(loaded, "__version__", ""))}
    if module != "torch":
        return found
    if find_spec("numpy"):
        loaded.zeros(1).numpy()  # this fails if torch was built for another major version of NumPy
    count = loaded.cuda.device_count() if loaded.cuda.is_available() else 0
    return found | {
        "cuda": loaded.version.cuda,
        "gpus": [loaded.cuda.get_device_name(number) for number in range(count)],
        "threads": loaded.get_num_threads(),
    }


def main() -> None:
    channel = Channel()
    actions: dict[str, Callable[..., Message]] = {"python": _python, "import": _import}
    for request in channel.requests():
        try:
            channel.reply(actions[request.pop("do")](**request))
        except Exception as error:
            channel.reply({"error": f"{type(error).__name__}: {str(error).strip()}".partition("\n")[0][:300]})


if __name__ == "__main__":
    main()
