"""Every choice that depends on the hardware: the CPU code path or the accelerator code path.

A CPU is bound by arithmetic, so its path skips padding with loops whose length depends on the data.
An accelerator is bound by kernel launches and host synchronisation, so its path has only loops of
known length and prefers a few large operations. Both paths compute the same values.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp

from offlabel_core.errors import require
from offlabel_core.settings import CODE_PATHS
from offlabel_core.training.devices import is_batch_sharded
from offlabel_core.training.precision import get_dot_precision, matmul, round_operand

Carry = TypeVar("Carry")
# `(carry, inputs, is_first) -> (carry, outputs)`. `is_first` is a Python bool that is true at most
# on the first iteration, so the body may skip work on an initial carry of zeros.
ScanBody = Callable[[Carry, Any, bool], tuple[Carry, Any]]

COMPILER_OPTIONS: dict[str, dict[str, Any]] = {
    "gpu": {
        # cuBLAS and cuDNN with their own heuristics, so that no kernel is generated and timed.
        "xla_gpu_enable_triton_gemm": False,
        "xla_gpu_autotune_level": 0,
        # Merging small products adds more kernels for concatenation than it saves.
        "xla_gpu_dot_merger_threshold_mb": 0,
        # XLA's default set and WHILE, so that a long recurrence stays inside the CUDA graph.
        "xla_gpu_enable_command_buffer": (
            "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,DYNAMIC_SLICE_FUSION,CONDITIONAL,WHILE"
        ),
    },
}
# From this length on, a convolution's patches are too large to store or to differentiate whole.
_LONG_SEQUENCE_LENGTH = 96

_MAX_UNROLLED_LENGTH = 48
_PARTIAL_UNROLL = 8
_DENSE_UPDATE_RATIO = 4
_CPU_CACHE_ELEMENTS = 2**16
_ACCELERATOR_WORK_SCALE = 32


class BackendOptions(NamedTuple):
    """The arguments of `configure_backend`."""

    code_path: str = "auto"
    deterministic: bool = False


_options = jax.make_user_context(BackendOptions())  # part of the key of JAX's trace caches


def configure_backend(
    code_path: str = "auto", deterministic: bool = False
) -> contextlib.AbstractContextManager:
    """Returns a context that sets the options of the trainers created and run inside it.

    Args:
      code_path: "cpu" or "accelerator" forces that path on any platform.
      deterministic: whether a GPU uses only operations that repeat bit for bit.
    """
    require(
        code_path in CODE_PATHS,
        f"Unknown code_path {code_path!r}; choose from {', '.join(CODE_PATHS)}.",
    )
    return _options(BackendOptions(code_path, deterministic))


def get_options() -> BackendOptions:
    """Returns the options of the innermost `configure_backend` context."""
    return _options.value


def is_accelerator_path() -> bool:
    """Returns whether to trace the accelerator code path."""
    code_path = get_options().code_path
    return jax.default_backend() != "cpu" if code_path == "auto" else code_path == "accelerator"


def get_work_scale() -> int:
    """Returns how many times more work than on a CPU goes between two host synchronisations."""
    return 1 if jax.default_backend() == "cpu" else _ACCELERATOR_WORK_SCALE


def get_compiler_options() -> dict[str, Any]:
    """Returns the XLA options for this platform that the installed XLA accepts."""
    platform = jax.default_backend()
    options = dict(COMPILER_OPTIONS.get(platform, {}))
    if platform == "gpu" and get_options().deterministic:
        options["xla_gpu_deterministic_ops"] = True
    return dict(select_supported_options(tuple(options.items())))


@functools.cache
def select_supported_options(options: tuple[tuple[str, Any], ...]) -> tuple[tuple[str, Any], ...]:
    """Returns the (name, value) pairs that compile. XLA rejects names from other versions."""
    if not options:
        return ()
    try:
        jax.jit(lambda: None).lower().compile(dict(options))
    except jax.errors.JaxRuntimeError:
        if len(options) == 1:
            return ()
        return tuple(option for option in options if select_supported_options((option,)))
    return options


def get_loop_bound(count: jax.Array, limit: int) -> jax.Array | int:
    """Returns a trip count from `count` to `limit`, which is static on the accelerator path."""
    return limit if is_accelerator_path() else count


def map_runs(function: Callable[[Any, Any, Any], Any]) -> Callable[[Any, Any, Any], Any]:
    """Maps `function(carry, run_inputs, shared_inputs)` over the runs of its first two arguments.

    An accelerator vectorises the runs. A CPU takes one at a time, which then stays in its cache.
    """
    if is_accelerator_path():
        return jax.vmap(function, in_axes=(0, 0, None))

    def map_in_sequence(carry: Any, run_inputs: Any, shared_inputs: Any) -> Any:
        return jax.lax.map(lambda run: function(run[0], run[1], shared_inputs), (carry, run_inputs))

    return map_in_sequence


def scan(body: Callable[[Carry, Any], tuple[Carry, Any]], carry: Carry, inputs: Any) -> Any:
    """Runs `lax.scan` over a few entries, which the accelerator path unrolls."""
    return jax.lax.scan(body, carry, inputs, unroll=is_accelerator_path())


def scan_prefix(
    body: ScanBody[Carry], carry: Carry, inputs: Any, bound: jax.Array | int, reverse: bool = False
) -> tuple[Carry, Any]:
    """Runs `lax.scan` over the first `bound` entries of `inputs`; later outputs are zero.

    Args:
      bound: from `get_loop_bound`, with the length of `inputs` as its limit.
    """
    length = len(jax.tree.leaves(inputs)[0])
    if not is_accelerator_path():
        return _scan_to_bound(body, carry, inputs, length, bound, reverse)
    if length <= _MAX_UNROLLED_LENGTH:
        return _scan_unrolled(body, carry, inputs, length, reverse)
    return jax.lax.scan(
        lambda carry, entry: body(carry, entry, False),
        carry,
        inputs,
        reverse=reverse,
        unroll=_PARTIAL_UNROLL,
    )


def _scan_unrolled(
    body: ScanBody[Carry], carry: Carry, inputs: Any, length: int, reverse: bool
) -> tuple[Carry, Any]:
    """Slices statically, so that XLA passes each iteration's outputs on without storing them."""
    traced_body = jax.jit(body, static_argnums=2)
    results: dict[int, Any] = {}
    for index in reversed(range(length)) if reverse else range(length):
        entry = jax.tree.map(
            functools.partial(jax.lax.index_in_dim, index=index, keepdims=False), inputs
        )
        carry, results[index] = traced_body(carry, entry, not results)
    return carry, jax.tree.map(lambda *leaves: jnp.stack(leaves), *map(results.get, range(length)))


def _scan_to_bound(
    body: ScanBody[Carry],
    carry: Carry,
    inputs: Any,
    length: int,
    bound: jax.Array | int,
    reverse: bool,
) -> tuple[Carry, Any]:
    def run_iteration(iteration: jax.Array, carry: Carry, outputs: Any) -> tuple[Carry, Any]:
        index = bound - 1 - iteration if reverse else iteration
        load = functools.partial(jax.lax.dynamic_index_in_dim, index=index, keepdims=False)
        store = functools.partial(jax.lax.dynamic_update_index_in_dim, index=index, axis=0)
        carry, result = body(carry, jax.tree.map(load, inputs), outputs is None)
        if outputs is None:
            outputs = jax.tree.map(
                lambda leaf: jnp.zeros((length, *leaf.shape), leaf.dtype), result
            )
        return carry, jax.tree.map(store, outputs, result)

    # With a constant index of 0, XLA would copy the outputs.
    first = run_iteration(jnp.minimum(bound, 0), carry, None)
    return jax.lax.fori_loop(1, bound, lambda index, state: run_iteration(index, *state), first)


def map_independent(function: Callable[..., jax.Array], *arguments: Any) -> list[Any]:
    """Returns `list(map(function, *arguments))`; the accelerator path makes one vmapped call."""
    if is_accelerator_path() and len(arguments[0]) > 1:
        stacked = (x if isinstance(x, jax.Array) else jnp.stack(x) for x in arguments)
        return list(jax.vmap(function)(*stacked))
    return list(map(function, *arguments))


def get_block_rows(row_count: int, row_size: int) -> int:
    """Returns how many of `row_count` rows of `row_size` elements to update at a time."""
    if is_accelerator_path():
        return row_count
    # A block of one row becomes a slice, for which XLA copies the whole table.
    return min(row_count, max(_CPU_CACHE_ELEMENTS // row_size, 2))


def prefers_dense_update(table_rows: int, updated_rows: int) -> bool:
    """Returns whether a masked pass over a table beats a gather and scatter of `updated_rows`."""
    return is_accelerator_path() and table_rows <= _DENSE_UPDATE_RATIO * updated_rows


def prefers_fewer_kernels() -> bool:
    """Returns whether one operation with redundant arithmetic beats several exact ones."""
    return is_accelerator_path()


def get_inference_block() -> tuple[int, int]:
    """Returns the least width of a block of texts, and its rows as a multiple of a CPU's.

    Padding costs an accelerator less than another call, and far less than another compilation.
    """
    return (_MAX_UNROLLED_LENGTH, 4) if is_accelerator_path() else (1, 1)


def prefers_sparse_pooling(length: int) -> bool:
    """Returns whether to differentiate, row by row, only the windows that max pooling selects."""
    return not is_accelerator_path() and length >= _LONG_SEQUENCE_LENGTH


def convolve(
    inputs: jax.Array,
    kernel: jax.Array,
    padding: tuple[int, int],
    precision: str,
    stride: int = 1,
    axis: int = 1,
) -> jax.Array:
    """Returns the cross-correlation of `inputs` with `kernel` [taps, channels, features].

    Args:
      inputs: [batch, length, channels] if `axis` is 1, or [length, batch, channels] if it is 0.
      padding: the zeros before and after the `length` axis.
    """
    taps, _, features = kernel.shape
    # Inside a loop on a CPU, `lax.conv` is several times slower than patches times a matrix.
    if is_accelerator_path() and inputs.shape[axis] >= _LONG_SEQUENCE_LENGTH and axis == 1:
        # Rounded float32 operands, because a convolution of bfloat16 also rounds its sums.
        inputs, kernel = (round_operand(x, precision).astype(jnp.float32) for x in (inputs, kernel))
        return jax.lax.conv_general_dilated(
            inputs,
            kernel,
            [stride],
            [padding],
            dimension_numbers=("NWC", "WIO", "NWC"),
            precision=get_dot_precision(precision),
        )
    padded = jnp.pad(inputs, [padding if index == axis else (0, 0) for index in range(3)])
    span = padded.shape[axis] - taps + 1
    windows = [jax.lax.slice_in_dim(padded, tap, tap + span, stride, axis) for tap in range(taps)]
    patches, matrix = jnp.concatenate(windows, axis=2), kernel.reshape(-1, features)
    if axis == 0 and is_batch_sharded():  # merging the leading axes would move the sharded one
        return matmul(patches, matrix, precision)
    # Given three axes, XLA transposes the patches for the kernel's gradient.
    rows = matmul(patches.reshape(-1, len(matrix)), matrix, precision)
    return rows.reshape(*patches.shape[:2], features)
