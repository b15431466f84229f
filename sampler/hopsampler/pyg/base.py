"""What the two PyG loaders share: choosing between hopbench's workers and torch's, and finishing each batch."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, SequentialSampler

from hopsampler.distributed.group import Group
from hopsampler.drop_in.epochs import DropInEpochs
from hopsampler.drop_in.requests import Request
from hopsampler.drop_in.torch_rng import random_key
from hopsampler.drop_in.workers import DropInWorkers, overrides, start_method_of, threads_for
from hopsampler.errors import HopbenchWarning, InputError, quote
from hopsampler.graph.arrays import Array, as_ids, check_range
from hopsampler.graph.pyg_stores import is_pyg, plain
from hopsampler.loading.schedule import Schedule
from hopsampler.loading.state import sampler_settings
from hopsampler.pyg.collate import Collater, set_fields
from hopsampler.pyg.sampler import NeighborSampler, SeedContext
from hopsampler.sampling.batch import Batch, map_tensors
from hopsampler.sampling.device import DevicePlacement
from hopsampler.sampling.seeds import Seeds
from hopsampler.sampling.spec import NEIGHBOR


class _Collated(NamedTuple):
    output: Any
    batch: Any  # None if the consumer must gather
    stamp: object


@dataclass(frozen=True)
class _CollateInThread:
    """It must not refer to the loader, or the workers would keep a dropped loader alive."""

    sampler: NeighborSampler
    collater: Collater

    def __call__(self, batch: Batch) -> _Collated:
        output = self.sampler.to_output(batch)
        stamp = self.collater.stamp()
        return _Collated(output, None if stamp is None else self.collater(output), stamp)


class DropInLoader(DataLoader[Any]):
    """Comes before PyG's loader among the bases of a drop-in. Every argument stays an attribute, as Lightning needs."""

    _pyg_class: ClassVar[Any]
    # PyG's loaders set these.
    input_data: Any
    transform: Any
    transform_sampler_output: Any
    filter_per_worker: bool

    def _prepare(self, data: Any, arguments: dict[str, Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Runs before PyG's constructor, with the named `arguments`. Returns the keyword arguments for torch."""
        for name in ("transform", "transform_sampler_output"):
            if arguments[name] is not None and not callable(arguments[name]):
                raise InputError(f"{name} must be a function from a batch to a batch, not {quote(arguments[name])}")
        collate_fn = kwargs.pop("collate_fn", None)
        kwargs.pop("dataset", None)  # Lightning passes both back when it rebuilds a loader
        if collate_fn is not None and not isinstance(getattr(collate_fn, "__self__", None), DropInLoader):
            message = "the argument collate_fn has no effect, as in PyG: override that method, or use transform"
            warnings.warn(message, HopbenchWarning, stacklevel=3)
        self._workers = DropInWorkers(kwargs)
        self._epochs = DropInEpochs(kwargs.get("generator"))
        self._asked_filter_per_worker = arguments["filter_per_worker"]
        self._collater = Collater(data, threads_for(num_workers=0))
        self._worker_collater = Collater(data, threads=1)
        placement = DevicePlacement.of(arguments["device"], arguments["placement"])
        self._gpu = placement.open().where if placement.placement.uses_gpu else None
        self._samples_on_gpu = placement.placement.samples_on_gpu
        return self._workers.torch_arguments

    def _make_sampler(self, data: Any, arguments: dict[str, Any]) -> Any:
        options = {name: arguments[name] for name in _SAMPLER_ARGUMENTS if name in arguments}
        if self._samples_on_gpu:
            options |= {"device": arguments["device"], "placement": arguments["placement"]}
        sampler = arguments["neighbor_sampler"]
        if sampler is None:
            return NeighborSampler(data, **options)
        if not hasattr(sampler, "sample_from_nodes"):
            raise InputError(f"neighbor_sampler must be a PyG sampler, not {quote(sampler)}")
        is_ours = isinstance(sampler, NeighborSampler)
        lacks_gpu = self._samples_on_gpu and not (is_ours and sampler.native.device != "cpu")
        differs = any(
            options.get(name) not in (None, getattr(sampler, name) if is_ours else None)
            for name in ("exclude", "reverse_types")
        )
        if lacks_gpu or differs or options["algorithm"] not in (NEIGHBOR, getattr(sampler, "algorithm", None)):
            raise InputError(
                "algorithm, exclude, reverse_types, device and placement are options of the sampler: give them to "
                "neighbor_sampler"
            )
        return sampler

    def _keep_arguments(self, arguments: dict[str, Any], sampler: Any) -> None:
        """Runs after PyG's constructor."""
        del self.collate_fn  # a bound method, whose cycle would keep a dropped loader's workers alive
        resolved_by_pyg = ("self", "kwargs", "__class__", "data", "filter_per_worker", "neg_sampling")
        vars(self).update({name: value for name, value in arguments.items() if name not in resolved_by_pyg})
        self.neighbor_sampler = sampler

    @property
    def data(self) -> Any:
        """The PyG graph. Its attributes may change at any time. Its edges were copied when the loader was built."""
        return vars(self)["data"]

    @data.setter
    def data(self, data: Any) -> None:
        vars(self)["data"] = self._collater.data = self._worker_collater.data = data

    @property
    def start_method(self) -> str | None:
        """How hopbench's workers are started, or None if torch's are used."""
        return None if self._needs_torch_workers() else start_method_of(self)

    # A subclass defines these four.

    @property
    def _sampler(self) -> Any:
        raise NotImplementedError

    def _all_seeds(self) -> Seeds:
        raise NotImplementedError

    def _request(self, positions: Array, key: int) -> Request:
        raise NotImplementedError

    def _add_seed_fields(self, batch: Any, metadata: Any) -> None:
        raise NotImplementedError

    def _epoch_requests(self) -> Callable[[Array, int], Request]:
        """`_request` for the batches of one epoch. A subclass may do here what they have in common."""
        return self._request

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        if self._needs_torch_workers():
            if self.num_workers and self._samples_on_gpu:
                raise InputError("this loader's hooks need worker processes, which cannot use CUDA: set num_workers=0")
            self._workers.close()
            return self._epochs.framework_loop(self, super().__iter__, self._move)
        sampler = self._sampler
        collates_in_threads = self._asked_filter_per_worker is not False and not self._samples_on_gpu
        in_threads = _CollateInThread(sampler, self._worker_collater) if collates_in_threads else None
        runner = self._workers.runner(
            self,
            sampler.native_with(threads_for(self.num_workers)),
            sampler.no_seeds(),
            in_threads if self._has_plain_filter() else None,
        )
        schedule = self._schedule()
        return self._epochs.loop(
            self,
            runner,
            order=schedule or partial(map, self._positions, self.batch_sampler),
            group=Group() if schedule else Group.current(),  # only a sampler tells this loader of the other ranks
            make_request=self._epoch_requests(),
            make_batch=self._make_batch,
            keeps_workers=self._workers.keeps_workers,
        )

    def _has_plain_sampling(self) -> bool:
        sampler = self._sampler
        if not isinstance(sampler, NeighborSampler) or overrides(self, self._pyg_class, "collate_fn"):
            return False
        return not overrides(sampler, NeighborSampler, "sample_from_nodes", "sample_from_edges")

    def _has_plain_filter(self) -> bool:
        is_overridden = overrides(self, DropInLoader, "filter_fn")
        return is_pyg(self.data) and not is_overridden and self.transform_sampler_output is None

    def _needs_torch_workers(self) -> bool:
        """Whether a hook is in use that only torch's own iterator would call."""
        if not self._has_plain_sampling() or self.batch_sampler is None:
            return True
        if overrides(self, self._pyg_class, "_get_iterator"):
            return True
        filters_in_processes = self._asked_filter_per_worker and self.multiprocessing_context is not None
        return bool(self.num_workers and (self.worker_init_fn is not None or filters_in_processes))

    def _schedule(self) -> Schedule | None:
        """None if the user's `sampler` or `batch_sampler` decides the order."""
        batches: Any = self.batch_sampler
        if type(batches) is not BatchSampler:
            return None
        order: Any = batches.sampler
        is_shuffled = type(order) is RandomSampler and not order.replacement and order.generator is self.generator
        if not (is_shuffled or type(order) is SequentialSampler):
            return None
        seeds = self._all_seeds()
        if not len(order) == len(order.data_source) == len(seeds):
            return None
        return Schedule(seeds, batches.batch_size, is_shuffled, batches.drop_last)

    def _positions(self, index: Any) -> Array:
        positions = as_ids(plain(index), "a batch's index")
        check_range(positions, len(self.dataset), "index", "the loader", "seed")  # type: ignore[arg-type]
        return positions.astype(np.int64)

    def __call__(self, index: Any) -> Any:
        """Sample the batch of the seeds at these positions."""
        if not self._has_plain_sampling():
            return self._move(self._pyg_class.__call__(self, index))
        key = random_key(self.generator)
        output = self._sampler.sample_request(self._request(self._positions(index), key), key)
        return self._pin_and_move(self.filter_fn(output))

    def _make_batch(self, result: Batch | _Collated, context: SeedContext) -> Any:
        sampler = self._sampler
        output = result.output if isinstance(result, _Collated) else sampler.to_output(result)
        sampler.complete(output, context)
        if isinstance(result, _Collated) and result.batch is not None and result.stamp == self._collater.stamp():
            return self._pin_and_move(self._finish(result.batch, output))
        return self._pin_and_move(self.filter_fn(output))

    def filter_fn(self, out: Any) -> Any:
        """Turn a sampler's output into a batch, as PyG's method of this name does."""
        if not (is_pyg(self.data) and isinstance(self._sampler, NeighborSampler)):
            return self._pyg_class.filter_fn(self, out)
        if self.transform_sampler_output:
            out = self.transform_sampler_output(out)
        return self._finish(self._collater(out), out)

    def _finish(self, batch: Any, output: Any) -> Any:
        if isinstance(output.node, dict):
            batch.set_value_dict("batch", output.batch)
        else:
            set_fields(batch._store, {"batch": output.batch})
        self._add_seed_fields(batch, output.metadata)
        return batch if self.transform is None else self.transform(batch)

    def _pin_and_move(self, batch: Any) -> Any:
        if self.pin_memory and not self._samples_on_gpu and torch.cuda.is_available() and hasattr(batch, "pin_memory"):
            batch = batch.pin_memory()
        return self._move(batch)

    def _move(self, batch: Any) -> Any:
        return batch if self._gpu is None else map_tensors(batch, lambda value: value.to(self._gpu, non_blocking=True))

    def set_epoch(self, epoch: int) -> None:
        """From now on, an epoch's batches depend on its number and on torch's seed when the loader was built."""
        self._epochs.set_epoch(epoch)
        orders: list[Any] = [self.batch_sampler, self.sampler, getattr(self.batch_sampler, "sampler", None)]
        for order in {id(order): order for order in orders}.values():
            if order is not None and hasattr(order, "set_epoch"):
                order.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Return the loader's position, as plain JSON values. Prefetched batches do not count as delivered."""
        return self._epochs.state_dict(self._batch_settings())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next loop resume from `state`. Settings that affect the batches must match."""
        self._epochs.load_state_dict(state, self._batch_settings(), self)

    def _batch_settings(self) -> dict[str, Any]:
        """The seeds are left out under a process group: every rank may have its own, and gets rank 0's state."""
        sampler, schedule = self._sampler, self._schedule()
        settings = sampler_settings(sampler.native) if isinstance(sampler, NeighborSampler) else {}
        if Group.current().size == 1:
            settings["seeds"] = Schedule(self._all_seeds(), 1, False, False).digest
        return settings | {"batch_size": self.batch_size, "shuffle": schedule and schedule.shuffle}

    def close(self) -> None:
        """Stop the workers, and free the memory that is kept between batches. Another loop starts new workers."""
        self._workers.close()
        self._workers.release_memory()
        self._collater.release_memory()
        self._worker_collater.release_memory()
        self._iterator = None  # torch's persistent workers, if a hook needed them


_SAMPLER_ARGUMENTS = (
    "num_neighbors",
    "replace",
    "subgraph_type",
    "disjoint",
    "temporal_strategy",
    "time_attr",
    "weight_attr",
    "is_sorted",
    "directed",
    "exclude",
    "reverse_types",
    "algorithm",
)


def read_input_id(input_id: Any, num_seeds: int) -> torch.Tensor | None:
    if input_id is None:
        return None
    if len(input_id) != num_seeds:
        raise InputError(f"input_id has {len(input_id):,} values for {num_seeds:,} seeds: give one per seed")
    return torch.as_tensor(input_id, device="cpu")


def as_seed_tensor(values: Any, validated: Array) -> torch.Tensor:
    """The user's own tensor if it has one value per seed, so that the batches keep its dtype."""
    values = plain(values)
    is_usable = torch.is_tensor(values) and values.shape == validated.shape and values.dtype != torch.uint8
    return values if is_usable else torch.from_numpy(validated)
