"""The child process that tries to import an interpreter's packages, for `software.take_inventory`.

It needs only the standard library, because the interpreter may have nothing else that works. Any import may crash it.
"""

import multiprocessing
import platform
from contextlib import suppress
from importlib import import_module, metadata
from importlib.util import find_spec

from hopbench.schema.messages import DescribeInterpreter, ImportPackage, InterpreterDescribed, PackageImported
from hopbench.supervisor.child_server import ChildServer


def describe_interpreter(request: DescribeInterpreter) -> InterpreterDescribed:
    """Versions are read from the installed metadata, because a mismatched package may fail to import."""
    versions = {}
    for module, distributions in request.packages.items():
        if find_spec(module.partition(".")[0]):
            versions[module] = ""
            for distribution in distributions:
                with suppress(metadata.PackageNotFoundError):
                    versions[module] = metadata.version(distribution)
    return InterpreterDescribed(platform.python_version(), multiprocessing.get_start_method(), versions)


def import_package(request: ImportPackage) -> PackageImported:
    package = import_module(request.module)
    version = str(getattr(package, "__version__", ""))
    if request.module != "torch":
        return PackageImported(version)
    if find_spec("numpy"):
        package.zeros(1).numpy()  # this fails if torch was built for another major version of NumPy
    num_gpus = package.cuda.device_count() if package.cuda.is_available() else 0
    gpus = [package.cuda.get_device_name(number) for number in range(num_gpus)]
    return PackageImported(version, cuda=package.version.cuda, gpus=gpus, threads=package.get_num_threads())


if __name__ == "__main__":
    server = ChildServer()
    server.on(DescribeInterpreter, describe_interpreter)
    server.on(ImportPackage, import_package)
    server.serve()
