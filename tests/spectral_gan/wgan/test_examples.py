import numpy as np
import pytest

from spectral_gan.wgan.examples import pack_examples


def test_pack_examples_sorts_classes_and_pads_tables(class_examples, scaling):
    examples = pack_examples(class_examples, scaling)
    assert list(examples.class_names.items()) == [(-1, "water"), (5, "soil")]
    assert examples.error_scores.tolist() == [[1, 1, 0], [0, 1, 1]]
    assert examples.is_correct.tolist() == [[False, False, False], [True, False, False]]
    assert examples.get_error_scores(0).tolist() == [1, 1]
    assert examples.get_class_indices(5).tolist() == [1]
    assert examples.get_class_indices(None).tolist() == [0, 1]


@pytest.mark.parametrize(("index", "class_id"), [(0, -1), (1, 5)])
def test_pack_examples_centred_normalises_each_class_invertibly(
    class_examples, scaling, index, class_id
):
    examples = pack_examples(class_examples, scaling)
    spectra = examples.get_spectra(index)
    np.testing.assert_allclose(spectra.mean(0), 0, atol=1e-6)
    assert np.sqrt(np.mean(spectra**2)) == pytest.approx(0.3)
    restored = examples.centres[index] + examples.scales[index] * spectra
    np.testing.assert_allclose(restored, class_examples[class_id].spectra, atol=1e-5)


def test_pack_examples_not_centred_uses_scene_scaling(class_examples, scaling):
    examples = pack_examples(class_examples, scaling, centred=False)
    assert examples.spectra.tolist() == [[0, 0], [2, 2], [9, -1], [11, 1], [13, 3]]
