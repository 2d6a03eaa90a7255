from pathlib import Path

import chex
import numpy as np
import pytest

from offlabel_core.errors import InputError
from reprogramming import (
    Classifier,
    ClassifierSettings,
    ClassifierTrainer,
    fit_classifier,
    make_task,
)
from reprogramming.models.classifiers import compute_learning_rate_scale

ARTEFACTS = Path(__file__).parents[2] / "artefacts"


@pytest.fixture(scope="module")
def classifier(letters_task):
    settings = ClassifierSettings("lstm", size=8, steps=40, learning_rate=0.05)
    return fit_classifier(letters_task, settings)


def test_fit_classifier_separable_task_predicts_class_names(classifier, letters_task):
    assert classifier.accuracy(letters_task.test) == 1
    assert classifier.predict(["abab", "jjgf", "ihh?"]) == ["early", "late", "late"]
    assert classifier.predict([]) == []


def test_classifier_load_after_save_gives_same_logits(classifier, letters_task, tmp_path):
    classifier.save(tmp_path / "victim.safetensors")
    loaded, rows = Classifier.load(tmp_path / "victim.safetensors"), letters_task.test.rows
    np.testing.assert_array_equal(loaded.compute_logits(rows), classifier.compute_logits(rows))


def test_classifier_load_format_version_1_predicts_stored_classes():
    classifier = Classifier.load(ARTEFACTS / "text-classifier-v1.safetensors")
    assert classifier.predict(["abab", "jjgf"]) == ["early", "late"]


def test_classifier_accuracy_split_with_other_vocabulary_encodes_texts_again(classifier):
    # The most frequent letters of this task are "late" ones, so its ids differ.
    early_texts = [a + b + c for a in "abc" for b in "abc" for c in "abc"]
    late_texts = [a + b + c + "jih" for a in "fgj" for b in "fgj" for c in "fgj"]
    task = make_task(early_texts + late_texts, ["early"] * 27 + ["late"] * 27)
    assert classifier.accuracy(task.train) == 1


def test_classifier_accuracy_other_class_names_raises(classifier):
    task = make_task([f"{letter}{i}" for letter in "ab" for i in range(20)], sorted("xy" * 20))
    with pytest.raises(InputError, match=r"'x', 'y'.*'early', 'late'"):
        classifier.accuracy(task.test)


def test_classifier_predict_single_string_raises(classifier):
    with pytest.raises(InputError, match="list of texts"):
        classifier.predict("abab")


def test_classifier_trainer_resumed_state_matches_uninterrupted_run(letters_task):
    trainer = ClassifierTrainer(letters_task, ClassifierSettings("cnn1", size=4, steps=16))
    states = [state for state, _ in trainer.train()]
    *_, (resumed_state, _) = trainer.train(states[3])
    assert 0 < states[3].fit_state.step < resumed_state.fit_state.step == 16
    chex.assert_trees_all_equal(resumed_state, states[-1])


def test_classifier_trainer_batch_over_memory_limit_raises(letters_task):
    with pytest.raises(InputError, match="lower `victim_batch_size`"):
        ClassifierTrainer(letters_task, ClassifierSettings(size=4096, batch_size=60_000))


def test_compute_learning_rate_scale_over_training_rises_then_decays_linearly():
    scales = compute_learning_rate_scale(np.array([0, 0.02, 0.25, 0.5, 1]))
    np.testing.assert_allclose(scales, [0, 0.4, 0.75, 0.5, 0], atol=1e-5)
