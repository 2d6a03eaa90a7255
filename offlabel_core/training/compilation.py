"""Top-level `jit` with the platform's compiler options, and compilation in background threads."""

import functools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.extend.core import get_opaque_trace_state

from offlabel_core.training import backend


class JittedFunction:
    """`jax.jit(function, **jit_options)` that can compile ahead of its first call, in a thread.

    It is called from the host, with `bound_arguments` before the call's own.
    """

    def __init__(
        self, function: Callable[..., Any], *bound_arguments: Any, **jit_options: Any
    ) -> None:
        self.jitted, self._bound_arguments = jax.jit(function, **jit_options), bound_arguments
        self._compilations: dict[Any, tuple[Future[jax.stages.Compiled], Any]] = {}

    def compile(self, *arguments: Any) -> Any:
        """Starts compiling for these arrays or `ShapeDtypeStruct`s; returns the output's shapes."""
        return self._get_compilation(arguments)[1]

    def get_executable(self, *arguments: Any) -> jax.stages.Compiled:
        """Waits for the compilation for these arguments, and returns the program."""
        return self._get_compilation(arguments)[0].result()

    def __call__(self, *arguments: Any) -> Any:
        return self.get_executable(*arguments)(*self._bound_arguments, *arguments)

    def _get_compilation(self, arguments: Any) -> tuple[Future[jax.stages.Compiled], Any]:
        leaves, structure = jax.tree.flatten(arguments)
        signature = structure, *map(_get_shape_and_dtype, leaves)
        if signature not in self._compilations:
            lowered = self.jitted.lower(*self._bound_arguments, *arguments)
            future = _get_executor().submit(lowered.compile, backend.get_compiler_options())
            self._compilations[signature] = future, lowered.out_info
        return self._compilations[signature]


def jit(function: Callable[..., Any], **jit_options: Any) -> Callable[..., Any]:
    """Returns `jax.jit(function, **jit_options)` with the compiler options in force at each call.

    JAX accepts compiler options only at the top level, so inside a trace `function` is inlined.
    """

    @functools.cache
    def build_jitted(_options: backend.BackendOptions) -> Callable[..., Any]:
        return jax.jit(function, compiler_options=backend.get_compiler_options(), **jit_options)

    @functools.wraps(function)
    def call_function(*arguments: Any) -> Any:
        return (function if _is_tracing() else build_jitted(backend.get_options()))(*arguments)

    return call_function


def _is_tracing() -> bool:
    current_state = get_opaque_trace_state()
    with jax.core.eval_context():
        return current_state != get_opaque_trace_state()


def _get_shape_and_dtype(leaf: Any) -> tuple[Any, ...]:
    dtype = leaf.dtype if hasattr(leaf, "dtype") else np.result_type(leaf)
    return np.shape(leaf), jax.dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True)


@functools.cache
def _get_executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="offlabel-compile")
