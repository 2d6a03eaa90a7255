import dataclasses
import json

import chex
import numpy as np
import pytest

import spectral_gan as sg
from offlabel_core.errors import InputError, VictimError

SETTINGS = sg.GanSettings(target_class=1, candidates=200)


def test_examples_use_neither_held_out_pixels_nor_reference_classifier(study, victim):
    corrupted = np.where(study.split.held_out[:, None], 1e6, study.scene.spectra)
    other = sg.Study(dataclasses.replace(study.scene, spectra=corrupted), victim)
    chex.assert_trees_all_equal(other.examples(SETTINGS), study.examples(SETTINGS))
    assert "reference_classifier" not in vars(other)


def test_examples_query_each_pixel_and_candidate_once_and_count_validation(scene, victim):
    batch_sizes = []
    study = sg.Study(scene, lambda spectra: batch_sizes.append(len(spectra)) or victim(spectra))
    validation_count = sum(batch_sizes)
    study.examples(SETTINGS)
    study.describe(1)
    assert study.victim.oracle.budget.query_count == sum(batch_sizes) == validation_count + 500


def test_study_with_permuted_victim_raises_unless_validation_is_off(scene, victim):
    def predict_reversed(spectra):
        return victim(spectra)[:, ::-1]

    with pytest.raises(VictimError, match="victim_classes=7,trees,grass"):
        sg.Study(scene, predict_reversed)
    assert sg.Study(scene, predict_reversed, validate=False).compute_accuracy(7) == 0


def test_describe_and_measure_by_class_name_return_json_mappings(study):
    samples = study.get_spectra(4)[:20]
    assert study.describe("trees") == study.describe(4)
    assert study.measure(samples, "trees") == study.measure(samples, 4)
    row = json.loads(json.dumps({**study.describe(4), **study.measure(samples, 4)}))
    assert (row["class_name"], row["fooling_rate"]) == ("trees", np.mean(samples[:, 0] < 1100))


def test_generator_records_victim_classes_in_column_order(scene, victim):
    study = sg.Study(scene, lambda x: victim(x)[:, ::-1], victim_classes=[7, "trees", 1])
    generator = study.fit(sg.GanSettings(target_class="grass", steps=1, candidates=200))
    assert generator.class_names == {1: "grass"}
    assert list(generator.victim_classes) == [7, 4, 1]


def test_examples_of_class_unknown_to_victim_raise(scene, victim):
    study = sg.Study(scene, lambda x: np.where(x[:, 0] < 1100, 1, 4), victim_classes=[1, 4])
    assert study.classes == [1, 4]
    with pytest.raises(InputError, match="a victim that knows it"):
        study.examples(sg.GanSettings(target_class=7))
