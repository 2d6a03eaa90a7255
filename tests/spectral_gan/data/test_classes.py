import pytest

from offlabel_core.errors import InputError
from spectral_gan.data.classes import find_class_id, resolve_class_id

CLASS_NAMES = {-1: "class -1", 1: "CO", 2: "Co", 3: "Bare soil", 4: "1"}


@pytest.mark.parametrize(
    ("reference", "expected"),
    [(1, 1), ("3", 3), ("-1", -1), ("Co", 2), ("bare SOIL ", 3), ("1", 4), (9, None), ("x", None)],
)
def test_find_class_id_prefers_exact_name_then_any_case_then_id(reference, expected):
    assert find_class_id(CLASS_NAMES, reference) == expected


@pytest.mark.parametrize(
    ("reference", "message"),
    [("co", r"\[1, 2\] are all named"), (9, r"Farm has no class 9; choose from -1, 1 \(CO\)")],
)
def test_resolve_class_id_ambiguous_or_unknown_class_is_refused(reference, message):
    with pytest.raises(InputError, match=message):
        resolve_class_id(CLASS_NAMES, reference, "Farm")
