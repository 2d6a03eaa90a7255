import jax
import numpy as np
import pytest

from spectral_gan import GanSettings
from spectral_gan.wgan.examples import pack_examples
from spectral_gan.wgan.sampling import compute_sampling_tables, sample_indices


@pytest.mark.parametrize("size", [1, 2, 7, 8])
def test_sample_indices_matches_searchsorted_and_skips_zero_weights(size):
    rng = np.random.default_rng(size)
    weights = np.float32(rng.random((3, size)) * (np.arange(size) % 2 == 0))
    cumulative, labels = weights.cumsum(1), rng.integers(3, size=500)
    uniforms = np.float32([0, *rng.random(499)])
    indices = jax.jit(sample_indices)(cumulative, labels, uniforms)
    thresholds = (1 - uniforms) * cumulative[labels, -1]
    assert indices.tolist() == list(map(np.searchsorted, cumulative[labels], thresholds))
    assert weights[labels, indices].all()


def test_compute_sampling_tables_target_class_selects_its_row(class_examples, scaling):
    settings = GanSettings(target_class=5, weighting="hard").resolve_preset()
    tables = jax.jit(lambda examples: compute_sampling_tables(settings, examples))(
        pack_examples(class_examples, scaling)
    )
    assert [table.tolist() for table in tables] == [[2], [3], [[0, 0.5, 1]], [[1, 1, 1]]]


def test_compute_sampling_tables_padding_gets_no_weight(class_examples, scaling):
    settings = GanSettings(weighting="uniform").resolve_preset()
    tables = jax.jit(lambda examples: compute_sampling_tables(settings, examples))(
        pack_examples(class_examples, scaling)
    )
    np.testing.assert_allclose(tables.cumulative_weights, [[1 / 2, 1, 1], [1 / 3, 2 / 3, 1]])
