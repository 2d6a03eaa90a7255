import jax
import jax.numpy as jnp
import numpy as np
import pytest

from offlabel_core.errors import InputError
from reprogramming import ESTIMATORS, LabelMap, ProgramSettings
from reprogramming.training.presets import resolve_settings
from reprogramming.training.rewards import RewardFunction
from reprogramming.training.train_step import (
    Batch,
    StepConfig,
    create_train_state,
    sample_proposals,
    train_step,
)

KEY = jax.random.key(0)
BATCH = Batch(jnp.array([[2, 3, 0], [3, 3, 3]]), jnp.array([2, 3]), jnp.array([0, 1]))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_train_step_under_jit_and_vmap_has_documented_shapes_and_finite_updates(
    name, voting_victim, letters_task
):
    method = ESTIMATORS[name]
    settings = ProgramSettings(name, use_scores=method.needs == "scores")
    settings = resolve_settings(settings, "gradients", letters_task)
    config = StepConfig(method.estimator(settings), settings, np.full((4, 2), 4.5))
    state = jax.jit(lambda key: create_train_state(config, key, 5))(KEY)

    proposals = jax.eval_shape(lambda: sample_proposals(config, KEY, state, BATCH, 10))
    is_soft = proposals.ndim == 4
    assert not is_soft or method.needs == "gradients" or method.strategy
    assert proposals.shape == (config.estimator.samples, 2, 3, 5)[: proposals.ndim]
    assert proposals.dtype == (jnp.float32 if is_soft else jnp.int32)

    reward_fn = RewardFunction(
        voting_victim.get_logits_fn(5, is_soft, "float32"),
        LabelMap(voting_victim.class_names, ("a", "b"), (0, 1, -1)).matrix,
        "gradients" if is_soft else method.needs,
    )
    run_steps = jax.jit(jax.vmap(lambda key: train_step(config, key, state, BATCH, 10, reward_fn)))
    states, metrics = run_steps(jax.random.split(KEY, 4))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((states, metrics)))
    assert states.step.tolist() == [1] * 4
    assert np.ptp(states.kernel.weights, axis=0).any()


def test_sample_proposals_with_undeclared_samples_raises(letters_task):
    settings = resolve_settings(ProgramSettings("leave_one_out", samples=2), "labels", letters_task)
    estimator = ESTIMATORS["leave_one_out"].estimator(settings)._replace(samples=1)
    config = StepConfig(estimator, settings, np.full((4, 2), 4.5))
    state = jax.eval_shape(lambda: create_train_state(config, KEY, 5))
    with pytest.raises(InputError, match=r"shape \(2, 2, 3\).* = \(1, 2, 3\)"):
        jax.eval_shape(lambda state: sample_proposals(config, KEY, state, BATCH, 10), state)
