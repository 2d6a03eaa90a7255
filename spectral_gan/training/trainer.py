"""GAN training in compiled chunks: one run or a sweep, on one device or a mesh."""

from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jax.sharding import Mesh

from offlabel_core.errors import require
from offlabel_core.training import backend, devices
from offlabel_core.training.algorithm import Info, Step
from offlabel_core.training.loop import Loop
from offlabel_core.training.restoring import NamedArrays, restore_state
from offlabel_core.training.sweeps import Sweep
from spectral_gan.settings import GanSettings, ResolvedGanSettings
from spectral_gan.wgan.examples import Examples
from spectral_gan.wgan.sampling import SamplingTables, compute_sampling_tables
from spectral_gan.wgan.train_step import GanState, wgan
from spectral_gan.wgan.weighting import HARD_THRESHOLD

# The number of band values in the critic's batches of one chunk: about half a second on a CPU.
_VALUES_PER_CHUNK = {"dense": 2**21, "convolutional": 2**20}
_MAX_CHUNK_STEPS = 500
_MAX_VALUES_PER_STEP = 2**25
_INIT_KEY_INDEX = 2**31  # step i uses fold_in(key, i), and the step count is below this


def train(
    settings: GanSettings | Sequence[GanSettings],
    examples: Examples,
    state: GanState | NamedArrays | None = None,
    mesh: Mesh | None = None,
) -> Iterator[tuple[GanState, Info]]:
    """Trains a GAN on `examples`, and yields after each compiled chunk of steps.

    Args:
      settings: one run, or a list of runs. A list is a sweep, which gives every array a leading
        run axis.
      examples: the result of `Study.examples` for the same settings.
      state: a state that was yielded or checkpointed before, to continue from.
      mesh: the devices that share a sweep's runs or one run's batches; by default `select_mesh`'s.

    Yields:
      The state and an info dictionary with `step`, `seconds`, `compile_seconds`, and the chunk's
      mean `distance` and `penalty`. If no step remains, the info is empty.

    Raises:
      InputError: `examples` lack the target class, hard weights are all 0, or a step is too large.
      DivergedError: the state became non-finite.
    """
    loop, initial_state = prepare_training(settings, examples, mesh)
    yield from loop.run_until(restore_state(initial_state, state), loop.sweep.first.steps)


def prepare_training(
    settings: GanSettings | Sequence[GanSettings], examples: Examples, mesh: Mesh | None = None
) -> tuple[Loop[ResolvedGanSettings], GanState]:
    """Returns the loop that `train` runs and its initial state, and starts compiling the loop."""
    if isinstance(settings, GanSettings):
        sweep = Sweep(settings.resolve_preset(examples.class_names))
    else:
        sweep = Sweep([config.resolve_preset(examples.class_names) for config in settings])
    for config in sweep.configs:
        _require_nonzero_weights(config, examples)

    def create_state(config: ResolvedGanSettings, _: None) -> GanState:
        key = jax.random.fold_in(jax.random.key(config.seed), _INIT_KEY_INDEX)
        return wgan(config, examples).init(key)

    loop = Loop(
        _build_steps,
        sweep,
        examples,
        chunk_steps=_compute_chunk_steps(sweep, examples.band_count),
        mesh=mesh or devices.select_mesh(len(sweep.configs), sweep.first.batch_size),
        precompute=compute_sampling_tables,
    )
    compiled_create_state = sweep.compile(create_state)
    loop.compile(compiled_create_state.compile(None))
    return loop, compiled_create_state(None)


def _build_steps(
    settings: ResolvedGanSettings, examples: Examples, tables: SamplingTables
) -> list[Step]:
    return [wgan(settings, examples, tables).step]


def _compute_chunk_steps(sweep: Sweep[ResolvedGanSettings], band_count: int) -> int:
    """Returns the number of steps per chunk, after checking that one step fits in memory."""
    settings = sweep.first
    values_per_step = len(sweep.configs) * settings.batch_size * settings.critic_steps * band_count
    require(
        values_per_step <= _MAX_VALUES_PER_STEP,
        f"A step would hold {values_per_step:,} band values and the limit is "
        f"{_MAX_VALUES_PER_STEP:,}; lower `batch_size` or `bands`, or sweep fewer runs.",
    )
    values_per_chunk = backend.get_work_scale() * _VALUES_PER_CHUNK[settings.networks]
    return int(np.clip(values_per_chunk // values_per_step, 1, _MAX_CHUNK_STEPS))


def _require_nonzero_weights(settings: ResolvedGanSettings, examples: Examples) -> None:
    if settings.weighting != "hard":
        return
    for class_index in examples.get_class_indices(settings.target_class):
        require(
            examples.error_scores[class_index].max() > HARD_THRESHOLD,
            f"The victim makes no error on class {examples.class_ids[class_index]}, so every hard "
            "weight is 0; use `weighting=soft` or another `target_class`.",
        )
