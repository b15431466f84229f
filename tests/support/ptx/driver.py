"""Connects the stand-in libcuda to Triton, and has hopbench use the CPU's memory as a GPU's."""

import ctypes
import os
import random
import warnings
import weakref
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from support.ptx.executor import HERE, Executor, build_library

_Handler = ctypes.CFUNCTYPE(
    ctypes.c_int,
    ctypes.c_uint64,  # function
    ctypes.c_uint,  # programs
    ctypes.c_uint,  # threads
    ctypes.c_uint,  # shared_bytes
    ctypes.c_uint64,  # stream
    ctypes.POINTER(ctypes.c_void_p),  # parameters
)
_ERROR_BYTES = 512


class Launched(NamedTuple):
    kernel: str
    stream: int


class PtxDriver:
    """Make it before torch is imported, so that no real libcuda.so.1 is loaded first. Then call `install`.

    `loaded` has the kernels that Triton has loaded, by handle, and `launches` has every launch so far.
    """

    def __init__(self, cache, capability):
        self.loaded, self.launches = {}, []
        self._cache, self._capability, self._order = cache, capability, random.Random(0)
        self._storages = weakref.WeakValueDictionary()  # by each address that was taken from one
        self._pinned = weakref.WeakSet()

        headers = Path(find_spec("triton").origin).parent / "backends" / "nvidia" / "include"
        flags = [f"-I{headers}", "-Wl,-soname,libcuda.so.1"]
        library = build_library((HERE / "libcuda.c").read_text(), "libcuda.so.1", cache, *flags)
        self._libcuda = ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
        self._handler = _Handler(self._handle_launch)
        ctypes.c_void_p.in_dll(self._libcuda, "launch_handler").value = ctypes.cast(
            self._handler, ctypes.c_void_p
        ).value
        os.environ["TRITON_LIBCUDA_PATH"] = str(library.parent)

    def install(self):
        """For the rest of this process, the device `cuda` is this driver."""
        import torch
        import triton
        from triton.backends.nvidia.driver import CudaDriver

        from hopkernels.cuda import launch
        from hopkernels.cuda.device import Device
        from hopsampler.sampling.device import DevicePlacement

        driver = CudaDriver()
        driver.get_current_device = lambda: 0
        driver.get_device_capability = lambda device: divmod(self._capability, 10)
        driver.get_current_stream = lambda device: id(torch.cpu.current_stream())
        triton.runtime.driver.set_active(driver)
        triton.knobs.runtime.kernel_load_end_hook.add(self._load)

        real_open, real_pinned, real_data_ptr = DevicePlacement.open, Device.pinned, torch.Tensor.data_ptr

        def open_device(device_placement):
            with (
                mock.patch(f"{DevicePlacement.__module__}.is_interpreting", return_value=True),
                warnings.catch_warnings(),
            ):
                warnings.simplefilter("ignore")
                return replace(real_open(device_placement), interpreted=False)

        def pinned(device, size):
            tensor = real_pinned(device, size)
            self._pinned.add(tensor.untyped_storage())
            return tensor

        def data_ptr(tensor):
            self._storages[address := real_data_ptr(tensor)] = tensor.untyped_storage()
            return address

        DevicePlacement.open, Device.pinned, torch.Tensor.data_ptr = open_device, pinned, data_ptr
        launch.is_on_device = lambda tensor: tensor.untyped_storage() not in self._pinned

    def _load(self, _module, function, name, files, _hash):
        self.loaded[function] = Executor(Path(files[f"{name}.ptx"]).read_text(), self._cache)

    def _handle_launch(self, *launch):
        """No exception can cross the C launcher, so it becomes a CUDA error, which Triton raises."""
        try:
            self._run(*launch)
        except BaseException as error:
            text = (ctypes.c_char * _ERROR_BYTES).in_dll(self._libcuda, "launch_error")
            text.value = repr(error).encode()[: _ERROR_BYTES - 1]
            return 1
        return 0

    def _run(self, function, programs, threads, shared_bytes, stream, parameters):
        kernel, values, buffers = self.loaded[function], [], []
        for number, parameter in enumerate(kernel.parameters):
            value = int.from_bytes(ctypes.string_at(parameters[number], parameter.bits // 8), "little")
            values.append(value)
            if parameter.is_pointer and value:
                if (storage := self._storages.get(value)) is None:
                    raise ValueError(f"{kernel.name}: parameter {number} is not the address of a living tensor")
                buffers.append((storage.data_ptr(), storage.data_ptr() + storage.nbytes()))
        self.launches.append(Launched(kernel.name, stream))
        if fault := kernel.run(values, buffers, programs, threads, shared_bytes, self._order.getrandbits(32)):
            raise RuntimeError(f"{kernel.name}: {fault}")
