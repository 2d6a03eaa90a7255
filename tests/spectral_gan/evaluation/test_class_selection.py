import dataclasses

import spectral_gan as sg
from spectral_gan.evaluation.class_selection import select_classes


def test_select_classes_by_default_skips_classes_without_errors(study):
    assert sorted(select_classes(study, None)) == [1, 4]


def test_select_classes_accepts_ids_and_names_split_at_commas(scene, victim):
    scene = dataclasses.replace(scene, class_names={1: "corn", 4: "corn, no till"})
    references = ["7", "corn", "corn", " no till"]
    assert select_classes(sg.Study(scene, victim), references) == [7, 1, 4]
