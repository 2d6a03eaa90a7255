"""Which devices a run or sweep uses, and how its arrays are laid out on them."""

import contextlib
import math
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import chex
import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from offlabel_core.training.host_arrays import map_arrays

T = TypeVar("T")

AXIS = "devices"
# A smaller shard leaves an accelerator bound by kernel launches, which sharding does not reduce.
MIN_BATCH_PER_DEVICE = 512


def count_cores() -> int:
    """Returns the number of CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def create_cpu_devices() -> None:
    """Gives each core a CPU device for a sweep's runs, unless JAX's device count is decided."""
    is_set = jax.config.values["jax_num_cpu_devices"] >= 0
    if not is_set and "host_platform_device_count" not in os.environ.get("XLA_FLAGS", ""):
        with contextlib.suppress(RuntimeError):  # JAX has already created its devices
            jax.config.update("jax_num_cpu_devices", count_cores())


def create_batch_mesh(
    device_count: int | None = None, candidates: Sequence[jax.Device] | None = None
) -> Mesh:
    """Returns a mesh over the first `device_count` of `candidates`, by default all devices."""
    # `jax.make_mesh` refuses several GPU nodes or TPU slices, and one axis needs no device order.
    return Mesh(np.array((candidates or jax.devices())[:device_count]), (AXIS,), (AxisType.Auto,))


def select_mesh(
    run_count: int, batch_size: int = 1, candidates: Sequence[jax.Device] | None = None
) -> Mesh:
    """Returns a mesh of as many devices as a sweep's runs, or one run's batch, can saturate.

    Across hosts that is every device, or else one on each host, which then all do the same work.
    """
    devices = candidates or jax.devices()
    is_local = all(device.process_index == jax.process_index() for device in devices)
    if run_count > 1:
        count = math.ceil(run_count / math.ceil(run_count / len(devices)))
    elif is_local and devices[0].platform == "cpu":  # one CPU device already uses every core
        count = 1
    else:
        count = min(batch_size // MIN_BATCH_PER_DEVICE, len(devices))
        count = count if is_local or count == len(devices) else 1
    if count <= 1:
        return create_batch_mesh(1, devices if is_local else jax.local_devices())
    return create_batch_mesh(count if is_local else None, devices)


def is_batch_sharded() -> bool:
    """Returns whether the step being traced splits each batch over several devices."""
    mesh = jax.sharding.get_abstract_mesh()
    return mesh.size > 1 and AXIS in mesh.auto_axes


def shard_batch(tree: T, axis: int = 0) -> T:
    """Inside a step, splits `axis` over the devices if the placement shards batches."""
    if not is_batch_sharded():
        return tree
    return jax.lax.with_sharding_constraint(tree, PartitionSpec(*[None] * axis, AXIS))


class Placement:
    """The layout on a mesh: a sweep's runs are sharded, or else a single run's batches are.

    *Run* arrays have a leading run axis in a sweep, which is padded with copies of the last run to
    a multiple of the device count. *Shared* arrays are replicated. Every host passes whole arrays.
    """

    def __init__(self, mesh: Mesh, run_count: int) -> None:
        self.mesh = create_batch_mesh(candidates=list(mesh.devices.flat))
        self.shards_runs = self.mesh.size > 1 and run_count > 1
        self.shards_batches = self.mesh.size > 1 and run_count == 1
        self.run_count = run_count
        self._padded_count = math.ceil(run_count / self.mesh.size) * self.mesh.size
        self.shared_sharding = self.run_sharding = self._build_sharding(PartitionSpec())
        if self.shards_runs:
            self.run_sharding = self._build_sharding(PartitionSpec(AXIS))

    def _build_sharding(self, spec: PartitionSpec) -> jax.sharding.Sharding:
        if self.mesh.size == 1:
            return jax.sharding.SingleDeviceSharding(self.mesh.devices.item())
        return NamedSharding(self.mesh, spec)

    def put_shared(self, tree: T) -> T:
        """Returns `tree` replicated on every device."""
        return self._put_tree(tree, self.shared_sharding, may_alias=None)

    def put_runs(self, tree: T) -> T:
        """Returns a copy of the run arrays `tree` on the devices, which may be donated."""
        if self.shards_runs:
            indices = np.arange(self._padded_count)
            tree = map_arrays(lambda leaf: np.asarray(leaf).take(indices, 0, mode="clip"), tree)
        elif self.shards_batches:
            tree = map_arrays(np.array, tree)
        return self._put_tree(tree, self.run_sharding, may_alias=False)

    def _put_tree(self, tree: T, sharding: jax.sharding.Sharding, may_alias: bool | None) -> T:
        if self.mesh.size == 1:
            return jax.device_put(tree, sharding, may_alias=may_alias)

        def put_leaf(leaf: chex.Array) -> jax.Array:
            values = np.asarray(leaf)
            return jax.make_array_from_callback(values.shape, sharding, values.__getitem__)

        return map_arrays(put_leaf, tree)

    def gather_runs(self, tree: T) -> T:
        """Returns every run's arrays in a form that single-device code on this host can use."""
        if self.mesh.size == 1:
            return tree
        if self.shards_batches:
            return map_arrays(lambda leaf: np.asarray(leaf.addressable_data(0)), tree)
        if not self.run_sharding.is_fully_addressable:
            tree = map_arrays(
                lambda leaf: multihost_utils.process_allgather(leaf, tiled=True), tree
            )
        return map_arrays(lambda leaf: np.asarray(leaf)[: self.run_count], tree)

    def describe_runs(self, tree: T) -> T:
        """Returns the `jax.ShapeDtypeStruct`s of `put_runs(tree)`, for arrays or their shapes."""

        def describe_leaf(leaf: Any) -> jax.ShapeDtypeStruct:
            shape = (self._padded_count, *leaf.shape[1:]) if self.shards_runs else leaf.shape
            return jax.ShapeDtypeStruct(shape, leaf.dtype, sharding=self.run_sharding)

        return jax.tree.map(describe_leaf, jax.tree.map(jax.typeof, tree))

    def shard_runs(self, function: Callable[..., T]) -> Callable[..., T]:
        """Makes each device call `function(per_run, per_run, shared)` on its own runs."""
        if not self.shards_runs:
            return function
        specs = PartitionSpec(AXIS), PartitionSpec(AXIS), PartitionSpec()
        return jax.shard_map(
            function, mesh=self.mesh, in_specs=specs, out_specs=specs[0], check_vma=False
        )

    def enter_mesh(self) -> contextlib.AbstractContextManager:
        """Returns the context in which to trace a step, so that `shard_batch` sees the mesh."""
        return jax.set_mesh(self.mesh) if self.shards_batches else contextlib.nullcontext()
