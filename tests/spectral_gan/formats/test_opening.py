import h5py
import numpy as np
import pytest

from offlabel_core.errors import InputError
from spectral_gan.formats import read_scene, read_spectra


def test_container_with_envi_header_is_never_read_as_raw_data(write_envi, cube):
    path = write_envi("a.dat", -cube)
    with h5py.File(path, "w") as file:
        file["data"] = cube
    np.testing.assert_array_equal(read_spectra(path).values, cube.reshape(-1, 5))
    with pytest.raises(InputError, match=r"give that file instead of a\.hdr"):
        read_spectra(path.with_suffix(".hdr"))


@pytest.mark.parametrize(
    ("name", "cause"), [("a.xyz", "Cannot tell the format"), ("a.jpg", "JPEG"), ("a.h5", "damaged")]
)
def test_unsupported_file_is_refused(write_text, name, cause):
    with pytest.raises(InputError, match=cause):
        read_spectra(write_text(name, "text"))


def test_image_without_labels_file_is_refused(write_envi, cube):
    with pytest.raises(InputError, match="holds no labels"):
        read_scene(write_envi("a.img", cube).with_suffix(".hdr"))


def test_url_is_downloaded_with_sidecars(
    tmp_path, bucket, write_envi, cube, label_image, assert_matches_cube
):
    write_envi("cube.img", cube)
    np.savez(tmp_path / "labels.npz", truth=label_image)
    for path in tmp_path.iterdir():
        (bucket / path.name).write_bytes(path.read_bytes())
    assert_matches_cube(read_scene(f"{bucket}/cube.hdr", f"{bucket}/labels.npz:truth"))
