"""One run or many as the same program: a sweep is a map over the traced settings."""

import dataclasses
import typing
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import chex
import jax
import numpy as np

from offlabel_core.errors import require
from offlabel_core.settings import S, Settings, get_sweepable_fields
from offlabel_core.training.compilation import JittedFunction
from offlabel_core.training.host_arrays import map_arrays
from offlabel_core.training.precision import use_precision

T = TypeVar("T")
TracedValues = dict[str, chex.Array]


class Sweep(Generic[S]):
    """The settings of one run, or of several that differ only in sweepable fields.

    Attributes:
      is_sweep: whether the settings came as a list, which gives every state a leading run axis.
      configs: each run's settings.
      first: the first run's settings, which hold the values that all runs share.
      traced_values: each sweepable field's values, [runs] in a sweep and otherwise scalar.
    """

    def __init__(self, settings: S | Sequence[S]) -> None:
        self.is_sweep = not isinstance(settings, Settings)
        self.configs: list[S] = list(settings) if isinstance(settings, Sequence) else [settings]
        require(self.configs, "A sweep needs at least one set of settings.")
        self.first = self.configs[0]
        traced_names = [
            name
            for name in get_sweepable_fields(self.first)
            if getattr(self.first, name) is not None
        ]
        for field in dataclasses.fields(self.first):
            require(
                field.name in traced_names
                or len({getattr(config, field.name) for config in self.configs}) == 1,
                f"{field.name} cannot vary within a sweep; these can: {', '.join(traced_names)}.",
            )
        self.traced_values = self.stack_runs(
            [_get_traced_values(config, traced_names) for config in self.configs]
        )

    def stack_runs(self, trees: Sequence[T]) -> T:
        """Combines one pytree for each run into the layout of this sweep's states."""
        if not self.is_sweep:
            return trees[0]
        return map_arrays(lambda *leaves: np.stack(leaves), *trees)

    def unstack_runs(self, tree: T) -> list[T]:
        """Splits a pytree in the layout of this sweep's states into one for each run."""
        if not self.is_sweep:
            return [tree]
        return [select_run(tree, index) for index in range(len(self.configs))]

    def bind_settings(self, function: Callable[..., T]) -> Callable[..., T]:
        """Turns `function(settings, *arguments)` into one of `(traced_values, *arguments)`."""

        def call_with_settings(traced_values: TracedValues, *arguments: Any) -> T:
            settings = dataclasses.replace(self.first, **traced_values)
            with use_precision(getattr(settings, "precision", "default")):
                return function(settings, *arguments)

        call_with_settings.__name__ = function.__name__  # names the program in profiles
        return call_with_settings

    def vectorize_over_runs(self, function: Callable[..., T]) -> Callable[..., T]:
        """Maps `function(settings, run_inputs, *shared)` over the runs.

        Returns:
          A function of `(traced_values, run_inputs, *shared)`. In a sweep, its first two arguments
          and its result have a leading run axis.
        """
        call_run = self.bind_settings(function)

        def call_all_runs(traced_values: TracedValues, run_inputs: Any, *shared: Any) -> T:
            return jax.vmap(lambda *run: call_run(*run, *shared))(traced_values, run_inputs)

        return call_all_runs if self.is_sweep else call_run

    def compile(
        self, function: Callable[..., T], donate_run_inputs: bool = False
    ) -> JittedFunction:
        """Returns `vectorize_over_runs(function)` as a jitted `(run_inputs, *shared)` function."""
        return JittedFunction(
            self.vectorize_over_runs(function),
            jax.device_put(self.traced_values),
            donate_argnums=(1,) if donate_run_inputs else (),
        )


def select_run(tree: T, index: int) -> T:
    """Returns a copy on the host of one run's part of a sweep's state."""
    return map_arrays(lambda leaf: np.array(np.asarray(leaf)[index]), tree)


def _get_traced_values(settings: Settings, names: Sequence[str]) -> TracedValues:
    """Integer fields become int32, because float32 would merge values above 2**24."""
    types = {field.name: field.type for field in dataclasses.fields(settings)}
    return {
        name: np.asarray(
            getattr(settings, name),
            np.int32 if int in (types[name], *typing.get_args(types[name])) else np.float32,
        )
        for name in names
    }
