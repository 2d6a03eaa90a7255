import pytest

from offlabel_core.errors import InputError
from reprogramming import JaxVictim, ProgramSettings, Trainer, make_task


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (ProgramSettings("gumbel"), "needs gradients.*`estimator=surrogate`"),
        ([ProgramSettings(seed=1), ProgramSettings()], "one run on one host"),
        (ProgramSettings(batch_size=60_000, fixed_length=9000), "`max_gigabytes`"),
        (ProgramSettings("leave_one_out", samples=1), "`samples` of at least 2"),
    ],
)
def test_infeasible_settings_are_refused_before_any_query(
    record_queries, voting_function, letters_task, settings, message
):
    victim, texts = record_queries(voting_function)
    with pytest.raises(InputError, match=message):
        Trainer(victim, letters_task, settings)
    assert not texts


def test_use_scores_with_label_access_is_refused(voting_victim, letters_task):
    victim = JaxVictim(
        voting_victim.get_logits_fn, voting_victim.vocabulary, voting_victim.class_names, "labels"
    )
    with pytest.raises(InputError, match="only labels"):
        Trainer(victim, letters_task, ProgramSettings(use_scores=True))


def test_task_with_more_classes_than_the_victim_is_refused(voting_victim):
    labels = sorted("wxyz" * 20)
    task = make_task([f"{label}{index}" for index, label in enumerate(labels)], labels)
    with pytest.raises(InputError, match="4 classes but the victim has only 3"):
        Trainer(voting_victim, task)
