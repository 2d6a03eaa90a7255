import numpy as np
import pytest

from offlabel_core.errors import InputError
from spectral_gan.formats import read_dfc2018


@pytest.mark.parametrize(
    ("name", "shape", "top", "left"),
    [
        ("FullHSIDataset/20170218_UH_CASI_S4_NAD83.pix", (1202, 4172, 50), 601, 596),
        ("2018_IEEE_GRSS_DFC_HSI_TR", (601, 2384, 50), 0, 0),
    ],
)
def test_read_dfc2018_either_release_gives_training_area(
    tmp_path, write_tiff, name, shape, top, left
):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".hdr").write_text(
        "ENVI\nlines = {}\nsamples = {}\nbands = {}\ndata type = 2\ninterleave = bip".format(*shape)
    )
    cube = np.memmap(path, "<i2", "w+", shape=shape)  # a sparse file
    cube[top, left + 1], cube[top + 600, left + 2383] = np.arange(50), -np.arange(50)
    cube.flush()
    labels = np.zeros((1202, 4768), np.uint8)
    labels[0, 2], labels[1, 3], labels[1200, 4766] = 1, 5, 20
    write_tiff("2018_IEEE_GRSS_DFC_GT_TR.tif", labels, compress="deflate")
    scene = read_dfc2018(tmp_path)
    np.testing.assert_array_equal(scene.spectra, [np.arange(48), -np.arange(48)])
    assert scene.class_names == {1: "healthy grass", 20: "stadium seats"}
    assert (scene.positions.tolist(), scene.shape) == ([[0, 1], [600, 2383]], (601, 2384))


def test_read_dfc2018_without_files_names_registration(tmp_path):
    with pytest.raises(InputError, match="register"):
        read_dfc2018(tmp_path)
