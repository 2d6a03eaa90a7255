import h5py
import numpy as np
import pytest
import scipy.io

from offlabel_core.errors import InputError
from spectral_gan.formats import read_scene


@pytest.mark.parametrize("is_from_matlab", [True, False])
def test_hdf5_square_labels_are_transposed_only_if_from_matlab(tmp_path, write_npy, is_from_matlab):
    labels = np.array([[1, 2], [3, 4]])
    with h5py.File(tmp_path / "gt.mat", "w") as file:
        file["gt"] = labels.T if is_from_matlab else labels
        if is_from_matlab:
            file["gt"].attrs["MATLAB_class"] = np.bytes_("double")
    scene = read_scene(write_npy("a.npy", np.ones((2, 2, 3))), tmp_path / "gt.mat")
    assert scene.labels.tolist() == [1, 2, 3, 4]


def test_matlab_nested_struct_fields_are_arrays(tmp_path, cube, label_image, assert_matches_cube):
    fields = {"Data": cube, "meta": {"wavelength": np.arange(400, 405), "sensor": "x"}}
    scipy.io.savemat(tmp_path / "a.mat", {"hsi": fields | {"labels": label_image}})
    scene = read_scene(tmp_path / "a.mat")
    assert_matches_cube(scene)
    assert scene.wavelengths.tolist() == [400, 401, 402, 403, 404]
    assert_matches_cube(read_scene(f"{tmp_path}/a.mat:hsi.Data", f"{tmp_path}/a.mat:labels"))


@pytest.mark.parametrize("suffix", [".mat", ".h5", ".npz"])
def test_string_labels_in_any_container_become_classes(tmp_path, suffix):
    path, names = tmp_path / f"a{suffix}", ["soil", "grass", "soil"]
    if suffix == ".mat":
        scipy.io.savemat(path, {"X": np.eye(3, 2), "y": np.array(names, object)})
    elif suffix == ".npz":
        np.savez(path, X=np.eye(3, 2), y=names)
    else:
        with h5py.File(path, "w") as file:
            file.update({"X": np.eye(3, 2), "y": names})
    scene = read_scene(path)
    assert (scene.labels.tolist(), scene.class_names) == ([1, 0, 1], {0: "grass", 1: "soil"})


def test_netcdf3_packed_values_are_unpacked(tmp_path, cube, label_image):
    with scipy.io.netcdf_file(tmp_path / "a.nc", "w") as file:
        for name, size in {"band": 5, "row": 4, "column": 6}.items():
            file.createDimension(name, size)
        variable = file.createVariable("data", "i2", ("band", "row", "column"))
        variable[:] = np.moveaxis(cube, -1, 0)
        variable.scale_factor, variable.add_offset, variable._FillValue = 0.5, 1.0, np.int16(6)
        file.createVariable("gt", "i2", ("row", "column"))[:] = label_image
    scene = read_scene(tmp_path / "a.nc")
    np.testing.assert_array_equal(scene.spectra, cube[label_image > 0][1:] / 2 + 1)


def test_pickled_array_is_refused(write_npy, cube, label_image):
    with pytest.raises(InputError, match="Cannot read"):
        read_scene(write_npy("a.npy", cube), write_npy("b.npy", label_image.astype(object)))
