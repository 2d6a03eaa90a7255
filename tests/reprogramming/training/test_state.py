import pytest

from reprogramming import LabelMap
from reprogramming.training.state import decode_label_map, encode_label_map


@pytest.mark.parametrize(
    ("victim_classes", "targets"), [(("0", "جيد 🙂", "no class"), (1, 0, -1)), ((), ())]
)
def test_label_map_survives_encoding_as_numeric_arrays(victim_classes, targets):
    label_map = LabelMap(victim_classes, ("a", "b"), targets)
    arrays = encode_label_map(label_map)
    assert [array.dtype.kind for array in arrays] == ["f", "u"]
    assert decode_label_map(arrays, ("a", "b")) == label_map
