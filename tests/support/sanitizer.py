"""What a GPU would punish and Triton's interpreter lets pass, as errors.

While it is on, a launch runs its programs in a random order. Every access must lie within an argument. No address
may be stored to by one program and touched by another, or be touched twice by one program with no barrier between,
since a program's lanes are separate threads. An address that is changed atomically may be touched in no other way.
"""

import functools
import random

import numpy as np
from triton.runtime import interpreter

from hopkernels.cuda import jit

LOAD, STORE, ATOMIC = range(3)


class KernelFaultError(AssertionError):
    pass


class Sanitizer:
    def __init__(self, patch, seed=0):
        self.order, self.accesses = random.Random(seed), 0
        self._builder = builder = interpreter.interpreter_builder
        for name, kind, mask_at in (
            ("create_masked_load", LOAD, 1),
            ("create_masked_store", STORE, 2),
            ("create_atomic_rmw", ATOMIC, 3),
            ("create_atomic_cas", ATOMIC, None),
        ):
            patch.setattr(builder, name, self._watched(getattr(builder, name), kind, mask_at))
        patch.setattr(builder, "set_grid_idx", self._begin_program)
        patch.setattr(builder, "create_barrier", self._barrier)
        launch = interpreter.InterpretedFunction.run
        patch.setattr(interpreter.InterpretedFunction, "run", lambda *given, **more: self._run(launch, *given, **more))
        patch.setattr(jit, "MOST_DOUBLINGS", 0)
        # Each call of a function has the interpreter take over `tl` again, which is a third of its time.
        self._take_over = functools.cache(interpreter._patch_lang)
        patch.setattr(interpreter.InterpretedFunction, "__call__", lambda *given, **more: self._call(*given, **more))
        patch.setattr(interpreter, "_get_np_dtype", functools.partial(_cached, {}, interpreter._get_np_dtype))

    def _run(self, launch, kernel, *arguments, grid, warmup):
        tensors = [each for each in arguments if not isinstance(each, int)]
        self._starts = np.array([each.data_ptr() for each in tensors], np.int64)[:, None]
        self._ends = self._starts + np.array([each.nbytes for each in tensors])[:, None]
        self.programs, self._accesses, self._turn = self.order.sample(range(grid[0]), grid[0]), [], 0
        self._take_over.cache_clear()
        launch(kernel, *arguments, grid=grid, warmup=warmup)
        if race := self._race():
            raise KernelFaultError(f"{kernel.__name__}: {race}")

    def _call(self, function, *arguments, **more):
        if function.fn.__module__.startswith("triton"):
            self._take_over(function.fn)
        return function.rewrite()(*arguments, **more)

    def _begin_program(self, number, *_):
        self._program = self.programs[number]
        self._builder.grid_idx = (self._program, 0, 0)
        self._barrier()

    def _barrier(self):
        self._turn += 1

    def _watched(self, operation, kind, mask_at):
        def watched(*arguments):
            addresses = next(each.data for each in arguments if hasattr(each, "data")).astype(np.int64)
            if mask_at is not None:
                addresses = addresses[np.broadcast_to(arguments[mask_at].data, addresses.shape).astype(bool)]
            addresses = addresses.ravel()
            if not ((self._starts <= addresses) & (addresses < self._ends)).any(axis=0).all():
                raise KernelFaultError("an access is outside every argument")
            self.accesses += len(addresses)
            self._accesses.append((addresses, kind, self._program, self._turn))
            return operation(*arguments)

        return watched

    def _race(self):
        addresses, *facts = zip(*self._accesses, strict=True)
        kinds, programs, turns = (np.repeat(own, [*map(len, addresses)]) for own in facts)
        order = np.lexsort((turns, addresses := np.concatenate(addresses)))
        addresses, kinds, programs, turns = (own[order] for own in (addresses, kinds, programs, turns))
        same, is_stored = addresses[1:] == addresses[:-1], np.isin(addresses[1:], addresses[kinds == STORE])
        if (same & ((kinds[1:] == ATOMIC) != (kinds[:-1] == ATOMIC))).any():
            return "an address is used both atomically and plainly"
        if (same & is_stored & (programs[1:] != programs[:-1])).any():
            return "two programs race for an address"
        if (same & (turns[1:] == turns[:-1]) & ((kinds[1:] == STORE) | (kinds[:-1] == STORE))).any():
            return "a program's threads race for an address"
        return None


def _cached(known, find, dtype):
    scalar = getattr(dtype, "scalar", dtype)
    if (name := "pointer" if scalar.is_ptr() else scalar.name) not in known:
        known[name] = find(dtype)
    return known[name]
