"""Benchmark rows for the spectral method. Speed does not depend on the data, so it is random."""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from experiments.benchmark.options import BenchmarkSettings
from experiments.benchmark.workload import (
    COMPETENT,
    GRAPHED,
    OURS,
    SCALING_RUN_COUNT,
    SWEEP_SIZES,
    BenchmarkCase,
    ChunkBuilder,
    ChunkFn,
    Scaling,
    Workload,
    build_device_scaling,
    get_torch_device,
)
from offlabel_core.settings import build_grid
from offlabel_core.training import compilation
from offlabel_core.training.loop import Loop
from spectral_gan.data.scenes import Scene
from spectral_gan.networks.blocks import BLOCK_ROWS
from spectral_gan.settings import GanSettings, ResolvedGanSettings
from spectral_gan.study import Study
from spectral_gan.training.rejection_sampling import take_rows
from spectral_gan.training.trainer import prepare_training
from spectral_gan.wgan.train_step import GanState, wgan
from spectral_gan.wgan.weighting import soft_weights

_USES_PATCHES_BY_VARIANT = {"conv1d": False, "patches": True}
_SPECTRUM_COUNT = 4000
_SAMPLE_COUNT = 16 * BLOCK_ROWS
# Generator steps in a baseline's chunk on a GPU: about a tenth of a second.
_EAGER_CUDA_STEPS = 4
_GRAPHED_STEPS = 40
_CPU_CHUNK_DIVISOR = 16  # on a CPU, a baseline's chunk has this many times fewer steps than ours


def _create_study(band_count: int) -> Study:
    spectra = np.random.default_rng(0).normal(size=(_SPECTRUM_COUNT, band_count))
    scene = Scene(spectra, np.arange(_SPECTRUM_COUNT) % 2)
    return Study(scene, lambda batch: batch[:, 0] > 1, validate=False)


def _count_multiply_adds(band_count: int) -> tuple[int, int]:
    """Returns the cost per spectrum of the paper's generator, upsampling folded, and its critic."""
    length = math.ceil(band_count / 8)
    generator_count = 128 * 64 + 2 * 2 * 64 * 32 + 4 * 2 * 32 * 16 + 8 * 3 * 16
    critic_count = 4 * 5 * 16 + 2 * 3 * 16 * 32 + 3 * 32 * 64 + 64
    return length * generator_count, length * critic_count


def _build_torch_variants(
    benchmark: BenchmarkSettings, build_chunk: Callable[[bool, bool], ChunkFn]
) -> dict[str, ChunkBuilder]:
    """Returns `build_chunk(use_patches, use_compile)` for each variant, by name."""
    variants: dict[str, ChunkBuilder] = {}
    for use_compile in {False, benchmark.torch_compile}:
        for name, use_patches in _USES_PATCHES_BY_VARIANT.items():
            full_name = f"{name}, torch.compile" if use_compile else name
            variants[full_name] = functools.partial(build_chunk, use_patches, use_compile)
    return variants


def _prepare_training_case(
    benchmark: BenchmarkSettings,
    settings: ResolvedGanSettings,
    band_count: int,
    run_count: int,
    mesh: Mesh | None = None,
) -> BenchmarkCase:
    configs = build_grid(settings, seed=range(run_count))
    examples = _create_study(band_count).examples(configs)

    # `prepare_training` starts compiling, so it must be called inside the measurement of ours.
    @functools.cache
    def prepare_loop() -> tuple[Loop[ResolvedGanSettings], GanState]:
        return prepare_training(configs if run_count > 1 else settings, examples, mesh)

    def build_jax_chunk() -> ChunkFn:
        loop, state = prepare_loop()
        start = 0

        def run_chunk() -> int:
            nonlocal state, start
            state, _ = loop.run(state, start, start + loop.chunk_steps)
            start += loop.chunk_steps
            return run_count * loop.chunk_steps

        return run_chunk

    def build_torch_chunk(
        use_patches: bool, use_compile: bool = False, use_cuda_graph: bool = False
    ) -> ChunkFn:
        device = get_torch_device()
        import torch

        from experiments.benchmark import torch_gan

        loop, initial_state = prepare_loop()
        weights = np.array(soft_weights(jnp.asarray(examples.error_scores[0])))
        generator = torch_gan.Generator(initial_state.params.generator, use_patches).to(device)
        train_step = torch_gan.build_train_step(
            settings,
            generator,
            torch_gan.Critic(initial_state.params.critic, use_patches).to(device),
            torch.tensor(examples.spectra, device=device),
            torch.tensor(weights, device=device),
            use_compile,
            use_cuda_graph,
        )
        if device.type == "cuda":
            step_count = _GRAPHED_STEPS if use_cuda_graph else _EAGER_CUDA_STEPS
        else:
            step_count = math.ceil(loop.chunk_steps / _CPU_CHUNK_DIVISOR)

        def run_chunk() -> int:
            for _ in range(step_count):
                train_step()
            generator.bias.detach()[0].item()  # waits for the device
            return step_count

        return run_chunk

    implementations: dict[str, dict[str, ChunkBuilder]] = {OURS: {"jax": build_jax_chunk}}
    if settings.method != "paper":
        return BenchmarkCase(implementations, None)
    if run_count == 1:
        implementations[GRAPHED] = {
            name: functools.partial(build_torch_chunk, use_patches, use_cuda_graph=True)
            for name, use_patches in _USES_PATCHES_BY_VARIANT.items()
        }
        implementations[COMPETENT] = _build_torch_variants(benchmark, build_torch_chunk)
    generator_cost, critic_cost = _count_multiply_adds(band_count)
    # A critic update makes 3 passes for each of real and fake, and 4 for the penalty.
    critic_update_cost = generator_cost + 10 * critic_cost
    generator_update_cost = 3 * generator_cost + 2 * critic_cost
    step_cost = settings.critic_steps * critic_update_cost + generator_update_cost
    return BenchmarkCase(implementations, 2 * settings.batch_size * step_cost)


def _prepare_sampling_case(
    benchmark: BenchmarkSettings, band_count: int, method: str
) -> BenchmarkCase:
    study, settings = _create_study(band_count), GanSettings(target_class=0, method=method)
    examples = study.examples(settings)
    state = compilation.jit(wgan(settings, examples).init)(jax.random.key(0))
    generator = study.generator(settings, examples, state)

    def build_jax_chunk() -> ChunkFn:
        return lambda: sum(map(len, take_rows(generator.stream_blocks(), _SAMPLE_COUNT)))

    def build_torch_chunk(use_patches: bool, use_compile: bool) -> ChunkFn:
        device = get_torch_device()
        import torch

        from experiments.benchmark import torch_gan

        arrays, latent_size = generator.arrays, generator.network.latent_size
        module = torch_gan.Generator(arrays.params, use_patches).to(device)
        network = torch.compile(module) if use_compile else module
        centres, scales, low, high = (
            torch.tensor(array, device=device)
            for array in (arrays.centres, arrays.scales, arrays.low, arrays.high)
        )

        @torch.no_grad()
        def sample_block() -> int:
            outputs = network(torch.randn(BLOCK_ROWS, latent_size, device=device))
            return len((centres + scales * outputs).clamp(low, high).cpu())

        return lambda: sum(sample_block() for _ in range(_SAMPLE_COUNT // BLOCK_ROWS))

    implementations: dict[str, dict[str, ChunkBuilder]] = {OURS: {"jax": build_jax_chunk}}
    if method != "paper":
        return BenchmarkCase(implementations, None)
    implementations[COMPETENT] = _build_torch_variants(benchmark, build_torch_chunk)
    generator_cost, _ = _count_multiply_adds(band_count)
    return BenchmarkCase(implementations, 2 * generator_cost)


def _build_training_row(
    name: str, band_count: int, method: str, run_count: int = 1, batch_size: int | None = None
) -> Workload:
    settings = GanSettings(target_class=0, method=method, batch_size=batch_size).resolve_preset()
    prepare = functools.partial(
        _prepare_training_case, settings=settings, band_count=band_count, run_count=run_count
    )
    return Workload(f"gan/{band_count}-bands/{name}", "gan", "generator steps", prepare)


def _build_sweep_row(run_count: int) -> Workload:
    name = f"sweep-{run_count}" if run_count > 1 else "batch-64"
    workload = _build_training_row(name, 48, "paper", run_count)
    return workload._replace(scaling=Scaling("sweep-scaling/gan", "runs", run_count))


def _build_sampling_row(band_count: int, method: str) -> Workload:
    prepare = functools.partial(_prepare_sampling_case, band_count=band_count, method=method)
    return Workload(f"sampling/{band_count}-bands/{method}", "sampling", "spectra", prepare)


SWEEPS = {run_count: _build_sweep_row(run_count) for run_count in SWEEP_SIZES}
WORKLOADS = [
    SWEEPS[1],
    _build_training_row("batch-512", 48, "paper", batch_size=512),
    _build_training_row("batch-64", 200, "paper"),
    *(SWEEPS[run_count] for run_count in SWEEP_SIZES[1:]),
    *build_device_scaling("gan", SWEEPS[SCALING_RUN_COUNT]),
    _build_training_row("boundary", 48, "boundary"),
    _build_training_row("boundary", 200, "boundary"),
    _build_sampling_row(48, "paper"),
    _build_sampling_row(200, "paper"),
    _build_sampling_row(200, "boundary"),
]
