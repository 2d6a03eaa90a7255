import dataclasses
import re
import shlex

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from offlabel_core.errors import InputError, VictimError
from spectral_gan import Scene, validate_victim
from spectral_gan.data.scaling import StoredUnits

NAMES = np.array(["wheat", "maize", "bare soil", "rice", "barley", "oats"])
IDS = np.arange(1, 7)
INDICES = np.repeat(np.arange(6), 50)
SPECTRA = np.float32(
    0.1 + 0.1 * INDICES[:, None] + np.random.default_rng(0).normal(0, 0.02, (300, 4))
)
SCENE = Scene(SPECTRA, IDS[INDICES], dict(zip(IDS.tolist(), NAMES, strict=True)))
PARTIAL_SCENE = Scene(SPECTRA[50:], SCENE.labels[50:], SCENE.class_names)  # lacks wheat
STORED_UNITS = StoredUnits(np.arange(4), np.full(4, 1 / 5000), np.zeros(4), np.zeros(5))


def predict_indices(spectra):
    return np.clip(np.rint(10 * spectra.mean(1)).astype(int) - 1, 0, 5)


def create_label_victim(labels):
    return lambda spectra: np.asarray(labels)[predict_indices(spectra)]


def create_score_victim(column_order):
    return lambda spectra: np.equal.outer(predict_indices(spectra), column_order).astype(float)


def parse_advice(error):
    """Returns the keyword arguments that the message of `error` recommends."""
    settings = re.findall(r"`(victim_\w+)=([^`]*)`", str(error))
    return {name: shlex.split(value)[0].split(",") for name, value in settings}


def compute_accuracy(black_box, scene):
    return np.mean(black_box.decode_answers(black_box.oracle(scene.spectra)) == scene.labels)


@pytest.mark.parametrize("scene", [SCENE, PARTIAL_SCENE], ids=["all classes", "missing class"])
@pytest.mark.parametrize(
    ("victim", "settings"),
    [
        (create_score_victim(np.argsort(NAMES)), {}),
        (create_score_victim([0, 1, 2, 3, 5, 4]), {}),
        (create_score_victim([5, 0, 1, 2, 3, 4]), {}),
        (create_score_victim([9, 0, 1, 2, 3, 4, 5]), {}),
        (create_score_victim(range(6)), {"victim_classes": [1, 2, 4, 3, 5, 6]}),
        (create_label_victim(IDS - 1), {}),
        (create_label_victim(IDS - 1), {"victim_classes": range(7)}),
        (create_label_victim(IDS + 1), {}),
        (create_label_victim(10 * IDS), {}),
        (create_label_victim([1, 2, 3, 5, 4, 6]), {}),
        (create_label_victim(np.argsort(np.argsort(NAMES))), {}),
        (create_label_victim(["wheat", "sweet corn", *NAMES[2:]]), {}),
        (create_label_victim(IDS), {"victim_classes": IDS, "victim_labels": IDS[::-1]}),
    ],
)
def test_validate_victim_with_other_classes_gives_advice_that_works(scene, victim, settings):
    with pytest.raises(VictimError, match="its accuracy is 100%") as error:
        validate_victim(victim, scene, **settings)
    black_box = validate_victim(victim, scene, **settings | parse_advice(error.value))
    assert compute_accuracy(black_box, scene) == 1


def test_validate_victim_with_class_missing_from_scene_advises_its_name():
    def predict_names(spectra):
        return np.where(spectra[:, 0] < 0.18, "wheat", NAMES[predict_indices(spectra)])

    with pytest.raises(VictimError, match="unknown class 'wheat'") as error:
        validate_victim(predict_names, PARTIAL_SCENE)
    advice = parse_advice(error.value)
    assert list(advice) == ["victim_classes"]
    assert "wheat" in validate_victim(predict_names, PARTIAL_SCENE, **advice).class_names.values()


@pytest.mark.parametrize("scene", [SCENE, PARTIAL_SCENE], ids=["all classes", "missing class"])
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize("labels", [NAMES, IDS, IDS.astype(float)], ids=["names", "int", "float"])
def test_validate_victim_with_bound_method_uses_its_classes(scene, method, labels):
    model = LogisticRegression(C=1e4, max_iter=1000).fit(SPECTRA, labels[INDICES])
    assert compute_accuracy(validate_victim(getattr(model, method), scene), scene) > 0.98


@pytest.mark.parametrize("labels", [[1, 1, 3, 4, 5, 6], [1, 1, 1, 1, 5, 6], [2, 3, 3, 4, 5, 6]])
def test_validate_victim_that_merges_classes_accepts_it(labels):
    black_box = validate_victim(create_label_victim(labels), SCENE)
    assert compute_accuracy(black_box, SCENE) == np.mean(labels == IDS)


@pytest.mark.parametrize(
    ("victim", "expected"),
    [
        (lambda x: 1 + predict_indices(x[:, :4] / 5000), r"`as_stored=true`, since .* 100%"),
        (lambda x: 1 + predict_indices(x @ np.eye(5, 4) / 5000), r"`as_stored=true`, since"),
        (
            lambda x: predict_indices(x[:, :4] / 5000),
            r"`as_stored=true` `victim_classes=.*labels=0",
        ),
    ],
    ids=["scale", "dropped band", "scale and offset"],
)
def test_validate_victim_trained_on_stored_numbers_advises_as_stored(victim, expected):
    scene = dataclasses.replace(SCENE, stored_units=STORED_UNITS)
    with pytest.raises(VictimError, match=expected):
        validate_victim(victim, scene)


def test_validate_victim_trained_on_percent_names_factor():
    with pytest.raises(VictimError, match="multiply its input by 100 "):
        validate_victim(lambda spectra: 1 + predict_indices(spectra / 100), SCENE)


def test_validate_victim_near_chance_raises_unless_allowed():
    def predict_from_noise(spectra):
        return 1 + spectra[:, 0].view(np.int32) % 6

    with pytest.raises(VictimError, match=r"better than chance.*allow_low_accuracy"):
        validate_victim(predict_from_noise, SCENE)
    black_box = validate_victim(predict_from_noise, SCENE, allow_low_accuracy=True)
    assert compute_accuracy(black_box, SCENE) < 0.3


def test_validate_victim_accurate_only_on_large_classes_accepts_it():
    labels = np.repeat(np.arange(1, 13), [500, 500] + [40] * 10)
    scene = Scene(np.float32(labels[:, None]), labels)
    black_box = validate_victim(lambda spectra: np.minimum(spectra[:, 0], 2).astype(int), scene)
    assert compute_accuracy(black_box, scene) == 1000 / 1400


def test_validate_victim_with_few_equal_classes_advises_skipping_or_allowing():
    labels = np.repeat(np.arange(1, 13), 40)
    scene = Scene(np.float32(labels[:, None]), labels)
    with pytest.raises(VictimError, match=r"classes=1,2`.*others are skipped.*allow_low_accuracy"):
        validate_victim(lambda spectra: np.minimum(spectra[:, 0], 2).astype(int), scene)


def test_validate_victim_weak_in_any_class_order_accepts_it():
    labels = np.repeat(np.arange(1, 11), 40)
    predicted = np.where(np.arange(400) % 40 < 18, labels, 10)
    predicted[:80] = np.where(predicted[:80] == 10, 10, 3 - labels[:80])  # confuses 1 and 2
    scene = Scene(np.float32(np.arange(400)[:, None]), labels)
    predicted[-40:] = np.where(np.arange(40) < 18, 10, np.arange(40) % 9 + 1)
    black_box = validate_victim(lambda spectra: predicted[spectra[:, 0].astype(int)], scene)
    assert compute_accuracy(black_box, scene) == 0.36


def test_validate_victim_with_random_answers_raises_unless_declared():
    rng = np.random.default_rng(0)

    def predict_with_noise(spectra):
        return 1 + predict_indices(spectra + rng.normal(0, 0.08, spectra.shape))

    with pytest.raises(VictimError, match="do not repeat"):
        validate_victim(predict_with_noise, SCENE)
    black_box = validate_victim(predict_with_noise, SCENE, victim_is_random=True)
    assert 0.6 < compute_accuracy(black_box, SCENE) < 1


@pytest.mark.parametrize(
    ("victim", "message"),
    [
        (lambda x: 1 + predict_indices(x - x.mean() + 0.35), "depend on the batch"),
        (lambda x: np.full(len(x), 2), "never changes"),
        (lambda x: [None] * len(x), "abstained"),
        (lambda x: -((x[:, :1] - IDS / 10) ** 2), "not probabilities"),
    ],
)
def test_validate_victim_with_unusable_answers_names_cause(victim, message):
    with pytest.raises(VictimError, match=message):
        validate_victim(victim, SCENE)


def test_validate_victim_with_labels_for_probabilities_raises():
    with pytest.raises(InputError, match="drop `victim_labels`"):
        validate_victim(create_score_victim(range(6)), SCENE, victim_labels=range(6))
