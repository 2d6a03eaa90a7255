import numpy as np
import pytest

from offlabel_core.errors import InputError
from spectral_gan.formats import read_scene


@pytest.fixture
def read_labels(write_npy):
    """Returns the scene of `labels`, which label an image if `is_image`."""

    def read_labelled_scene(labels, is_image=False, **settings):
        labels = np.array([labels, labels] if is_image else labels)
        spectra = np.ones((*labels.shape[: 1 + is_image], 9))
        return read_scene(write_npy("a.npy", spectra), write_npy("b.npy", labels), **settings)

    return read_labelled_scene


@pytest.mark.parametrize(
    ("labels", "is_image", "class_ids", "note"),
    [
        ([0, 1, 2], True, [1, 2], "left out 2 labelled 0 (`unlabelled=none` keeps them)"),
        ([1, 2, 255], True, [1, 2], "2 labelled 255"),
        ([0, 128, 255], True, [128, 255], "2 labelled 0"),
        ([0, 2, -1], False, [0, 2], "1 labelled -1"),
        ([0, 2, np.nan], False, [0, 2], "1 whose label is missing"),
        ([-1, 1, 1], False, [-1, 1], "in 2 classes."),
        (["oak", "NA", "none"], False, [0, 1], "1 labelled NA"),
    ],
)
def test_conventional_unlabelled_values_are_dropped_and_reported(
    read_labels, labels, is_image, class_ids, note
):
    scene = read_labels(labels, is_image)
    assert scene.classes.tolist() == class_ids
    assert note in scene.format_summary()


@pytest.mark.parametrize(
    ("unlabelled", "class_ids"),
    [("none", [-1, 0, 4, 255]), (255, [-1, 0, 4]), ([0, "4"], [-1, 255])],
)
def test_unlabelled_setting_replaces_defaults(read_labels, unlabelled, class_ids):
    scene = read_labels([-1, 0, 4, 255], is_image=True, unlabelled=unlabelled)
    assert scene.classes.tolist() == class_ids


def test_unlabelled_setting_takes_names(read_labels):
    labels = ["oak", "NA", "shadow"]
    assert read_labels(labels, unlabelled="shadow").class_names == {0: "NA", 1: "oak"}
    with pytest.raises(InputError, match="no label 'shade'"):
        read_labels(labels, unlabelled="shade")


def test_stray_text_among_numbers_never_renumbers_classes(read_labels):
    labels = ["5", "8"] * 6 + ["about 5"]
    with pytest.raises(InputError, match="numbers except for 'about 5'"):
        read_labels(labels)
    assert read_labels(labels, unlabelled="about 5").labels.tolist() == [5, 8] * 6
    assert read_labels(labels, exact_labels=True).class_names == {0: "5", 1: "8", 2: "about 5"}


def test_similar_names_are_merged_and_reported_unless_exact(read_labels):
    scene = read_labels(["CO", "Co", "CO", "Fe"])
    assert scene.labels.tolist() == [0, 0, 0, 1]
    assert "`exact_labels=true`" in scene.format_summary()
    assert read_labels(["CO", "Co", "CO", "Fe"], exact_labels=True).labels.tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize("is_image", [False, True])
def test_one_hot_labels_are_numbered_from_zero(read_labels, is_image):
    scene = read_labels([[0, 0, 1], [0, 0, 0], [1, 0, 0]], is_image)
    assert scene.labels.tolist() == [2, 0] * (1 + is_image)


@pytest.mark.parametrize(
    ("labels", "is_image", "cause"),
    [
        ([0.5, 1, 2], True, "nearest neighbour"),
        ([0, 0, 0], True, "labels no spectrum"),
        ([[1, 1], [0, 1], [1, 0]], False, "one class for each spectrum"),
        ([[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]], False, "one class for each spectrum"),
    ],
)
def test_unusable_labels_are_refused(read_labels, labels, is_image, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(labels, is_image)
