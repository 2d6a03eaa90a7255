import h5py
import numpy as np
import pytest

from offlabel_core.errors import InputError
from spectral_gan.formats import read_scene, read_spectra


def test_bands_first_array_is_recognised_by_labels(
    tmp_path, cube, label_image, assert_matches_cube
):
    np.savez(tmp_path / "a.npz", cube=np.moveaxis(cube, -1, 0), gt=label_image)
    assert_matches_cube(read_scene(tmp_path / "a.npz"))


def test_bands_first_array_is_recognised_by_wavelengths(tmp_path, cube):
    np.savez(tmp_path / "a.npz", cube=np.moveaxis(cube, -1, 0), wl=[0.4, 0.5, 0.6, 0.7, 0.8])
    spectra = read_spectra(tmp_path / "a.npz")
    np.testing.assert_array_equal(spectra.values, cube.reshape(-1, 5))
    np.testing.assert_allclose(spectra.wavelengths, [400, 500, 600, 700, 800])


def test_several_candidate_arrays_need_a_name(tmp_path, cube, label_image, assert_matches_cube):
    np.savez(tmp_path / "a.npz", a=cube, b=-cube, c=label_image)
    with pytest.raises(InputError, match=r"`scene=FILE:NAME`. It has a \(4, 6, 5\), b"):
        read_scene(tmp_path / "a.npz")
    with pytest.raises(InputError, match="`labels=FILE:NAME`"):
        read_scene(f"{tmp_path}/a.npz:a")
    assert_matches_cube(read_scene(f"{tmp_path}/a.npz:a", f"{tmp_path}/a.npz:c"))


@pytest.mark.parametrize("dimensions", [("band", "y", "x"), ("x", "y", "band")])
def test_netcdf_coordinates_locate_labels(tmp_path, write_tiff, cube, label_image, dimensions):
    # The rows run from south to north, unlike those of the label image.
    coordinates = {"y": 3_999_993 + 2 * np.arange(4), "x": 500_001 + 2 * np.arange(6)}
    coordinates["band"] = np.arange(5)
    with h5py.File(tmp_path / "a.nc", "w") as file:
        file["data"] = cube[::-1].transpose([list(coordinates).index(name) for name in dimensions])
        for axis, name in enumerate(dimensions):
            file[name] = coordinates[name]
            file[name].make_scale(name)
            file["data"].dims[axis].attach_scale(file[name])
    scene = read_scene(tmp_path / "a.nc", write_tiff("a.tif", label_image, pixel_size=2))
    order = np.argsort(scene.spectra[:, 0])
    np.testing.assert_array_equal(scene.spectra[order], cube[label_image > 0])
    np.testing.assert_array_equal(scene.labels[order], label_image[label_image > 0])
