"""Every trainer gives the same values on both code paths and on any mesh, and lowers for CUDA and
TPU."""

import collections
import dataclasses
import functools
import re
from pathlib import Path

import chex
import jax
import numpy as np
import pytest

import reprogramming as rp
import spectral_gan as sg
from offlabel_core.settings import build_grid
from offlabel_core.training import backend, compilation, devices
from offlabel_core.training.backend import configure_backend
from offlabel_core.training.loop import get_last_state
from spectral_gan.victims.reference import train_victim

RNG = np.random.default_rng(0)
SPECTRA = np.float32(RNG.normal(size=(200, 8)))
SCENE = sg.Scene(SPECTRA, np.arange(200) % 2)


def build_task(max_length):
    """Every batch has padding and the same padded length, so that there is one step to compile."""
    lengths = [2] * 4 + [max_length] * 56
    texts = ["".join(RNG.choice(list("abcdef"), length)) for length in lengths]
    return rp.make_task(texts, [text[0] < "d" for text in texts])


SHORT_TASK, LONG_TASK = build_task(4), build_task(100)


@functools.cache
def build_victim(architecture):
    settings, rng = rp.ClassifierSettings(architecture, size=4), np.random.default_rng(0)
    model = rp.Classifier(settings, SHORT_TASK.vocabulary, SHORT_TASK.class_names, {})
    example = np.zeros((1, 1), int), np.ones(1, int)
    shapes = jax.eval_shape(model.network.init, jax.random.key(0), *example)["params"]
    params = jax.tree.map(lambda leaf: np.float32(rng.normal(size=leaf.shape) / 2), shapes)
    return dataclasses.replace(model, params=params).as_victim()


def train_program(victim, estimator, mesh=None, seeds=None, **changes):
    settings = rp.ProgramSettings(estimator, steps=4, batch_size=6, learning_rate=1e-3, **changes)
    sweep = build_grid(settings, seed=seeds) if seeds else settings
    return get_last_state(rp.train(victim, SHORT_TASK, sweep, mesh=mesh)).train_state


def train_classifier(architecture, task, mesh=None, **changes):
    settings = rp.ClassifierSettings(architecture, size=4, steps=3, batch_size=6, **changes)
    return get_last_state(rp.ClassifierTrainer(task, settings, mesh).train()).fit_state


def train_gan(method, mesh=None, seeds=None, **changes):
    study = sg.Study(SCENE, lambda spectra: spectra[:, 0] > 0, validate=False)
    changes = {"steps": 2, "batch_size": 12, "candidates": 0, "learning_rate": 1e-4} | changes
    settings = sg.GanSettings(method=method, **changes)
    sweep = build_grid(settings, seed=seeds) if seeds else settings
    # Not the critic: the gradient of its last bias is zero, so Adam amplifies its rounding errors.
    state = get_last_state(sg.train(sweep, study.examples(sweep), mesh=mesh))
    return state.params.generator, state.opt_state


def train_spectral_victim():
    return get_last_state(train_victim(sg.VictimSettings(steps=3), SPECTRA, np.arange(200) % 2, 2))


def train_on_python_victim():
    victim = rp.FunctionVictim(lambda texts: [text.count("a") % 2 for text in texts], list("ab"))
    return train_program(victim, "leave_one_out")


def train_in_bfloat16(architecture):
    train_classifier(architecture, SHORT_TASK, precision="bfloat16")
    train_program(build_victim(architecture), "gumbel", precision="bfloat16")


def run_latent_search():
    """Trains an MLP victim and an AC-GAN, and searches the AC-GAN's latent space."""
    settings = sg.VictimSettings("mlp", steps=1)
    victim = sg.fit_reference_victim(settings, SCENE.spectra, SCENE.labels, {0: "a", 1: "b"})
    study = sg.Study(SCENE, victim, validate=False)
    sg.AcGanSearch(study, sg.SearchSettings(steps=2), steps=1).find_spectra(4, 0)


TRAINERS = {
    "gumbel": lambda: train_program(build_victim("bilstm"), "gumbel"),
    "reinforce": lambda: train_program(build_victim("cnn"), "reinforce"),
    "surrogate": lambda: train_program(build_victim("cnn"), "surrogate", query_budget=100),
    "python victim": train_on_python_victim,
    "long lstm": lambda: train_classifier("lstm", LONG_TASK),
    "long cnn": lambda: train_classifier("cnn", LONG_TASK),
    "boundary": lambda: train_gan("boundary"),
    "paper": lambda: train_gan("paper", critic_steps=2),
    "spectral victim": train_spectral_victim,
}


@pytest.fixture(autouse=True)
def compile_quickly(monkeypatch):
    """Also gives the CPU a compiler option, which JAX refuses in a nested `jit`, as on a GPU."""
    monkeypatch.setitem(backend.COMPILER_OPTIONS, "cpu", {"xla_backend_optimization_level": 0})


def lower_programs(compiled_functions, platform):
    return [
        jitted.trace(*arguments).lower(lowering_platforms=(platform,))
        for jitted, arguments in compiled_functions.values()
    ]


def walk_operations(operation):
    yield operation
    for region in operation.regions:
        for block in region.blocks:
            for child in block.operations:
                yield from walk_operations(child.operation)


def has_constant_trip_count(loop):
    """Whether a `stablehlo.while` is `for (i = constant; i < constant; i += constant)`."""

    def is_constant(value):
        return getattr(value.owner, "name", None) == "stablehlo.constant"

    condition, body = (region.blocks[0] for region in loop.regions)
    comparison = list(condition.operations)[-1].operands[0].owner
    if comparison.name != "stablehlo.compare" or not is_constant(comparison.operands[1]):
        return False
    index = list(condition.arguments).index(comparison.operands[0])
    increment = list(body.operations)[-1].operands[index].owner
    return (
        is_constant(loop.operands[index])
        and increment.name == "stablehlo.add"
        and increment.operands[0] == body.arguments[index]
        and is_constant(increment.operands[1])
    )


def count_host_synchronisations(lowered):
    """Counts the loops and branches for which XLA's GPU runtime reads a value on the host."""
    return sum(
        operation.name in ("stablehlo.case", "stablehlo.if")
        or (operation.name == "stablehlo.while" and not has_constant_trip_count(operation))
        for operation in walk_operations(lowered.compiler_ir().operation)
    )


def lower_for_accelerators(compiled_functions):
    """Returns each platform's program texts, and asserts that none of them waits for the host."""
    lowered = {
        platform: lower_programs(compiled_functions, platform) for platform in ("cuda", "tpu")
    }
    assert not any(map(count_host_synchronisations, lowered["cuda"]))
    texts = {
        name: [program.as_text() for program in programs] for name, programs in lowered.items()
    }
    assert not re.search(r"custom_call @\w*callback", "".join(texts["cuda"] + texts["tpu"]))
    return texts


@pytest.mark.parametrize("name", TRAINERS)
def test_accelerator_path_matches_cpu_path_and_has_no_data_dependent_loop(name, compiled_functions):
    with configure_backend("cpu"):
        expected = TRAINERS[name]()
        # The check can fail: the CPU path's own loops depend on the data.
        assert any(map(count_host_synchronisations, lower_programs(compiled_functions, "cuda")))
    compiled_functions.clear()
    with configure_backend("accelerator"):
        actual = TRAINERS[name]()
        lower_for_accelerators(compiled_functions)
    chex.assert_trees_all_close(actual, expected, rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize(
    ("train", "expected_patterns"),
    [
        (train_on_python_victim, ["@jit__propose_step", "@jit__update_step"]),
        (lambda: train_in_bfloat16("bilstm"), ["dot_general.*bf16"]),
        (lambda: train_in_bfloat16("cnn"), ["dot_general.*bf16"]),
        (run_latent_search, ["@jit__search_latents"]),
    ],
    ids=["python victim", "bfloat16 bilstm", "bfloat16 cnn", "ac-gan and latent search"],
)
def test_specialized_steps_lower_for_cuda_and_tpu(train, expected_patterns, compiled_functions):
    with configure_backend("accelerator"), jax.default_matmul_precision(None):
        train()
        programs_by_platform = lower_for_accelerators(compiled_functions)
    for programs in programs_by_platform.values():
        for pattern in expected_patterns:
            assert any(re.search(pattern, program) for program in programs), pattern


@pytest.mark.parametrize("precision", ["default", "float32", "bfloat16"])
def test_precision_setting_reaches_the_matrix_products(precision, compiled_functions):
    with jax.default_matmul_precision(None):
        train_program(build_victim("cnn1"), "gumbel", precision=precision, rank=0)
        train_gan("boundary", precision=precision, target_class=0)
        steps = [
            re.findall(r"stablehlo.dot_general.*", lowered.as_text())
            for lowered in lower_programs(compiled_functions, "tpu")
            if "stablehlo.dot_general" in lowered.as_text()
        ]
    assert len(steps) >= 2
    for products in steps:
        kinds = collections.Counter(
            "bfloat16" if "bf16" in line else "float32" if "HIGHEST" in line else "default"
            for line in products
        )
        # Under bfloat16, the tiny product that selects a class's bias keeps the default.
        assert kinds.most_common(1)[0][0] == precision
        assert ("default" not in kinds) if precision == "float32" else ("float32" not in kinds)


@pytest.mark.parametrize(
    "train",
    [
        lambda **options: train_program(build_victim("bilstm"), "gumbel", **options),
        lambda **options: train_gan("boundary", **options),
    ],
    ids=["text", "gan"],
)
@pytest.mark.parametrize("seeds", [None, range(4)], ids=["batch", "runs"])
def test_three_devices_match_one_device(train, seeds):
    with jax.default_device(jax.devices("cpu")[0]):
        meshes = (devices.create_batch_mesh(count, jax.devices("cpu")) for count in (3, 1))
        actual, expected = (train(mesh=mesh, seeds=seeds) for mesh in meshes)
    chex.assert_trees_all_close(actual, expected, rtol=1e-3, atol=2e-5)


def test_new_seed_step_count_and_budget_lower_to_the_same_programs(compiled_functions):
    def lower_trainers(seed, steps):
        compiled_functions.clear()
        settings = rp.ClassifierSettings("cnn1", size=4, batch_size=6, steps=steps, seed=seed)
        rp.fit_classifier(SHORT_TASK, settings)
        victim = build_victim("cnn")
        settings = rp.ProgramSettings(
            steps=steps, seed=seed, batch_size=6, query_budget=10 * steps + 200
        )
        for estimator in "gumbel", "surrogate":
            rp.reprogram(victim, SHORT_TASK, dataclasses.replace(settings, estimator=estimator))
        get_last_state(
            train_victim(sg.VictimSettings(steps=steps, seed=seed), SPECTRA, np.arange(200) % 2, 2)
        )
        train_gan("boundary", steps=steps, seed=seed)
        return [lowered.as_text() for lowered in lower_programs(compiled_functions, "cuda")]

    assert lower_trainers(seed=0, steps=2) == lower_trainers(seed=1, steps=30)


def test_accelerator_path_trains_on_a_device_other_than_the_first():
    mesh = devices.create_batch_mesh(candidates=jax.devices("cpu")[1:2])
    with jax.default_device(jax.devices("cpu")[0]), configure_backend("accelerator"):
        state = train_program(build_victim("cnn"), "reinforce", mesh)
    assert (state.step, state.step.devices()) == (4, {mesh.devices.item()})


def test_compilation_jit_inside_a_trace_is_inlined():
    double = compilation.jit(lambda x: 2 * x)
    assert (double(1.0), jax.jit(lambda x: x + double(1.0))(1.0), jax.grad(double)(1.0)) == (
        2,
        3,
        2,
    )


def test_example_in_hardware_docs_runs():
    page = (Path(__file__).parents[1] / "docs" / "hardware.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.S)
    names = {}
    exec(re.sub(r"jax.config.update.*", "", example), names)  # the devices already exist
    assert np.all(names["info"]["validation_accuracy"] > 0.6)
