"""A memory and race checker for Triton's interpreter, which otherwise accepts code that would fail on a GPU.

While it is on, a launch runs its programs in a random order, and these are errors:

- an access outside the kernel's arguments;
- an address that one program stores to and another accesses;
- an address that one program stores to and accesses again with no barrier between, as lanes are separate threads;
- an address that is accessed both atomically and in any other way.
"""

import functools
import random

import numpy as np
from triton.runtime import interpreter

from hopkernels.cuda import launch

LOAD, STORE, ATOMIC = range(3)


class KernelFaultError(AssertionError):
    pass


class Sanitizer:
    def __init__(self, patch, seed=0):
        self.order = random.Random(seed)
        self.accesses = 0
        self._builder = builder = interpreter.interpreter_builder
        for name, kind, mask_index in (
            ("create_masked_load", LOAD, 1),
            ("create_masked_store", STORE, 2),
            ("create_atomic_rmw", ATOMIC, 3),
            ("create_atomic_cas", ATOMIC, None),
        ):
            patch.setattr(builder, name, self._watched(getattr(builder, name), kind, mask_index))
        patch.setattr(builder, "set_grid_idx", self._begin_program)
        patch.setattr(builder, "create_barrier", self._barrier)
        run = interpreter.InterpretedFunction.run
        patch.setattr(
            interpreter.InterpretedFunction,
            "run",
            lambda *arguments, **keywords: self._run(run, *arguments, **keywords),
        )
        patch.setattr(launch, "MAX_DOUBLINGS", 0)
        # Each call of a function makes the interpreter patch `tl` again, which is a third of its time.
        self._patch_language = functools.cache(interpreter._patch_lang)
        patch.setattr(
            interpreter.InterpretedFunction,
            "__call__",
            lambda *arguments, **keywords: self._call(*arguments, **keywords),
        )
        patch.setattr(interpreter, "_get_np_dtype", functools.partial(_cached, {}, interpreter._get_np_dtype))

    def _run(self, run, kernel, *arguments, grid, warmup):
        tensors = [argument for argument in arguments if not isinstance(argument, int)]
        self._starts = np.array([tensor.data_ptr() for tensor in tensors], np.int64)[:, None]
        self._ends = self._starts + np.array([tensor.nbytes for tensor in tensors])[:, None]
        self.programs = self.order.sample(range(grid[0]), grid[0])
        self._accesses = []
        self._interval = 0  # numbers the stretches of a program between its barriers
        self._patch_language.cache_clear()
        run(kernel, *arguments, grid=grid, warmup=warmup)
        if race := self._race():
            raise KernelFaultError(f"{kernel.__name__}: {race}")

    def _call(self, function, *arguments, **keywords):
        if function.fn.__module__.startswith("triton"):
            self._patch_language(function.fn)
        return function.rewrite()(*arguments, **keywords)

    def _begin_program(self, number, *_):
        self._program = self.programs[number]
        self._builder.grid_idx = (self._program, 0, 0)
        self._barrier()

    def _barrier(self):
        self._interval += 1

    def _watched(self, operation, kind, mask_index):
        def watched(*arguments):
            addresses = next(argument.data for argument in arguments if hasattr(argument, "data")).astype(np.int64)
            if mask_index is not None:
                addresses = addresses[np.broadcast_to(arguments[mask_index].data, addresses.shape).astype(bool)]
            addresses = addresses.ravel()
            if not ((self._starts <= addresses) & (addresses < self._ends)).any(axis=0).all():
                raise KernelFaultError("an access is outside every argument")
            self.accesses += len(addresses)
            self._accesses.append((addresses, kind, self._program, self._interval))
            return operation(*arguments)

        return watched

    def _race(self):
        """Describes a race among the launch's accesses, or returns None."""
        address_arrays, *labels = zip(*self._accesses, strict=True)
        lengths = [len(array) for array in address_arrays]
        addresses = np.concatenate(address_arrays)
        kinds, programs, intervals = (np.repeat(label, lengths) for label in labels)

        # After sorting, each access needs to be compared only with the one before it.
        order = np.lexsort((intervals, addresses))
        addresses, kinds, programs, intervals = (column[order] for column in (addresses, kinds, programs, intervals))
        same = addresses[1:] == addresses[:-1]
        is_stored = np.isin(addresses[1:], addresses[kinds == STORE])
        if (same & ((kinds[1:] == ATOMIC) != (kinds[:-1] == ATOMIC))).any():
            return "an address is used both atomically and plainly"
        if (same & is_stored & (programs[1:] != programs[:-1])).any():
            return "two programs race for an address"
        if (same & (intervals[1:] == intervals[:-1]) & ((kinds[1:] == STORE) | (kinds[:-1] == STORE))).any():
            return "a program's threads race for an address"
        return None


def _cached(numpy_dtypes, convert, dtype):
    scalar = getattr(dtype, "scalar", dtype)
    name = "pointer" if scalar.is_ptr() else scalar.name
    if name not in numpy_dtypes:
        numpy_dtypes[name] = convert(dtype)
    return numpy_dtypes[name]
