import jax
import numpy as np

from offlabel_core.training.loop import get_last_state
from reprogramming import ProgramSettings, Trainer
from reprogramming.training import validation


def test_best_checkpoint_is_the_latest_within_one_standard_error():
    checkpoint, selected = validation.create_best_checkpoint("initial"), []
    # The standard error of 0.8 on 100 texts is 0.04.
    for kernel, accuracy in zip("abcde", [0.5, 0.8, 0.77, 0.75, 0.9], strict=True):
        checkpoint = validation.update_best_checkpoint(checkpoint, kernel, accuracy, 100)
        selected.append(checkpoint.kernel)
    assert selected == list("abcce")
    assert (checkpoint.best_accuracy, checkpoint.validation_count) == (0.9, 5)


def test_collapsed_kernel_replaces_the_best_only_if_it_is_not_validated(
    voting_victim, letters_task
):
    trainer = Trainer(voting_victim, letters_task, ProgramSettings(steps=20))
    state = get_last_state(trainer.train())
    params = state.train_state.params
    negated = params._replace(mixing=jax.tree.map(np.negative, params.mixing))
    state = state._replace(train_state=state.train_state._replace(params=negated))

    state, info, _ = validation.validate_kernels(trainer.context, state, row_count=20)
    assert info["validation_accuracy"] < 0.6
    assert trainer.programs(state)[0].accuracy(voting_victim, letters_task.test) == 1
    assert trainer.get_validation_accuracies(state) == [1]

    state, info, _ = validation.validate_kernels(trainer.context, state, row_count=0)
    assert trainer.programs(state)[0].accuracy(voting_victim, letters_task.test) < 0.6
    assert (info, trainer.get_validation_accuracies(state)) == ({}, [None])
