import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spectral_gan import Scene, split_scene


@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.booleans(), st.booleans())
def test_split_scene_subsets_are_disjoint_and_cover_each_class(counts, is_image, unseen_test):
    labels = np.repeat(3 * np.arange(len(counts)), counts)
    positions = np.stack(np.divmod(np.random.default_rng(0).permutation(len(labels)), 9), axis=1)
    layout = {"positions": positions, "shape": (18, 9)} if is_image else {}
    split = split_scene(Scene(np.ones((len(labels), 2)), labels, **layout), 1, unseen_test)
    assert not np.any(split.held_out & split.training)
    assert not np.any(split.victim & (split.test | ~split.training))
    assert not (unseen_test and np.any(split.training & split.test))
    for class_id, count in zip(np.unique(labels), counts, strict=True):
        in_class = labels == class_id
        assert split.held_out[in_class].sum() == count // 5
        assert split.victim[in_class].any()
        if is_image and np.any(in_class & split.test):
            victim_region = positions[in_class & split.victim]
            test_region = positions[in_class & split.test]
            # A row or a column separates the regions.
            assert np.any(victim_region.max(0) <= test_region.min(0))
