import pytest

from offlabel_core.errors import InputError
from spectral_gan.victims.victim_classes import resolve_victim_classes

SCENE_ORDER = [(1, "grass"), (4, "trees"), (7, "class 7")]


@pytest.mark.parametrize(
    ("references", "declared_labels", "expected"),
    [
        (None, None, SCENE_ORDER),
        (None, ["0", "1", "2"], SCENE_ORDER),
        (None, ["LABEL_0", "LABEL_1", "LABEL_2"], SCENE_ORDER),
        (None, ["grass", "sand", "trees"], [(1, "grass"), (8, "sand"), (4, "trees")]),
        ([7, "trees", "1"], ["1", "4", "7"], SCENE_ORDER[::-1]),
        (["sand", 9, 1], None, [(10, "sand"), (9, "class 9"), (1, "grass")]),
    ],
)
def test_resolve_victim_classes_returns_column_order(scene, references, declared_labels, expected):
    assert list(resolve_victim_classes(scene, references, declared_labels).items()) == expected


@pytest.mark.parametrize("references", [[1, "grass"], ["sand", 1, "sand"]])
def test_resolve_victim_classes_with_repeated_class_raises(scene, references):
    with pytest.raises(InputError, match="twice"):
        resolve_victim_classes(scene, references, None)
