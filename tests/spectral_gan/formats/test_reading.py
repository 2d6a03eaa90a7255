import functools

import h5py
import numpy as np
import pytest
import rasterio
import scipy.io

from offlabel_core.errors import InputError
from spectral_gan.formats import extraction, read_scene, read_spectra


@pytest.fixture
def write_array(tmp_path, write_tiff, write_envi, write_npy):
    """Writes an array in the format that the name's suffix selects."""

    def write_file(name, values):
        path = tmp_path / name
        if writer := {".tif": write_tiff, ".img": write_envi, ".npy": write_npy}.get(path.suffix):
            writer(name, values)
        elif path.suffix == ".npz":
            np.savez_compressed(path, values)
        elif path.suffix == ".mat":
            scipy.io.savemat(path, {"data": values, "note": "text"})
        else:
            with h5py.File(path, "w", userblock_size=512) as file:
                file["data"] = values if path.suffix == ".h5" else values.T
                if path.suffix == ".MAT":
                    file["data"].attrs["MATLAB_class"] = np.bytes_("int16")
        return path

    return write_file


@pytest.mark.parametrize("suffix", [".tif", ".img", ".npy", ".npz", ".mat", ".v73.MAT", ".h5"])
def test_read_scene_any_format_gives_labelled_pixels_unless_truncated(
    monkeypatch, write_array, cube, label_image, assert_matches_cube, suffix
):
    monkeypatch.setattr(extraction, "_VALUES_PER_BLOCK", 90)
    path, labels_path = write_array(f"a{suffix}", cube), write_array(f"b{suffix}", label_image)
    assert_matches_cube(read_scene(path, labels_path))
    user_block_size = 512 if suffix in (".v73.MAT", ".h5") else 0
    path.write_bytes(path.read_bytes()[: user_block_size + 200])
    with pytest.raises(InputError, match=r"damaged|cut short") as error:
        read_scene(path, labels_path)
    assert "\n" not in str(error.value)


def test_read_scene_class_without_valid_spectra_is_reported(tmp_path):
    np.savez(tmp_path / "a.npz", X=[[1, 5], [2, 5], [np.nan, 5]], y=[0, 9, 4])
    scene = read_scene(tmp_path / "a.npz")
    assert (scene.spectra.tolist(), scene.positions) == ([[1, 5], [2, 5]], None)
    assert scene.format_summary() == (
        "Read a: 2 spectra of 2 bands in 2 classes; left out 1 spectrum with missing values; "
        "no valid spectrum has class 4."
    )


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_image_over_size_limit_is_refused_before_reading(tmp_path, write_npy, label_image):
    path = tmp_path / "a.tif"
    rasterio.open(path, "w", "GTiff", 50_000, 50_000, 2, dtype="uint8", sparse_ok=True).close()
    with pytest.raises(InputError, match="limit"):
        read_spectra(path)
    with pytest.raises(InputError, match="limit"):
        read_scene(path, write_npy("b.npy", label_image))


def load_raw(dtype, stored_shape, axes, path):
    return np.fromfile(path, dtype).reshape(stored_shape).transpose(axes)


def load_enmap(path):
    with rasterio.open(path) as dataset:
        cube = np.moveaxis(dataset.read(), 0, -1)
    return cube[..., (cube != -32768).all(axis=(0, 1))] / 10_000


def load_hylite(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 451))


def create_raw_loader(*layout):
    return functools.partial(load_raw, *layout)


def create_matlab_loader(name):
    return lambda path: scipy.io.loadmat(path)[name]


@pytest.mark.parametrize(
    ("pattern", "first_wavelength", "load_expected"),
    [
        ("csv_hylite_library/library.csv", 378.19, load_hylite),
        ("enmap*/*_128_0.tif", 418.24, load_enmap),
        ("enmap*/*_128_32.tif", 418.24, load_enmap),
        ("envi_avirisng/*7010", 376.86, create_raw_loader("<f4", (10, 425, 10), (0, 2, 1))),
        ("envi_corn_kernel/*.raw", 366.551, create_raw_loader("<u2", (31, 580, 43), (0, 2, 1))),
        ("envi_gamsberg/*subset", 426.82, create_raw_loader("<f4", (189, 25, 10), (1, 2, 0))),
        ("envi_library_berlin/*.sli", 460, create_raw_loader("<f8", (75, 177), (0, 1))),
        ("muufl*/*.mat", 367.7, create_matlab_loader("hsi_sub")),
        ("salinas_a/*corrected.mat", None, create_matlab_loader("salinasA_corrected")),
    ],
)
def test_read_spectra_real_file_matches_direct_load(
    data_dir, pattern, first_wavelength, load_expected
):
    (path,) = (data_dir / "spectral").glob(pattern)
    spectra, expected = read_spectra(path), load_expected(path)
    assert spectra.shape[:-1] == expected.shape[:-1]
    np.testing.assert_allclose(spectra.values, expected.reshape(-1, expected.shape[-1]), rtol=1e-6)
    wavelength = None if spectra.wavelengths is None else spectra.wavelengths[0]
    assert wavelength == pytest.approx(first_wavelength)


@pytest.mark.parametrize(
    ("stem", "spectra_suffix", "labels_suffix", "expected_counts"),
    [
        ("salinas_a/SalinasA", "_corrected.mat", "_gt.mat", [391, 1343, 616, 1525, 674, 799]),
        (
            "enmap_potsdam_geotiff/enmap_potsdam_tile_128_0",
            ".tif",
            "_labels.tif",
            [18, 52, 350, 83, 5],
        ),
        (
            "enmap_potsdam_geotiff/enmap_potsdam_tile_128_32",
            ".tif",
            "_labels.tif",
            [45, 92, 74, 102, 2],
        ),
    ],
)
def test_read_scene_real_label_image_gives_known_counts(
    data_dir, stem, spectra_suffix, labels_suffix, expected_counts
):
    stem = data_dir / "spectral" / stem
    scene = read_scene(f"{stem}{spectra_suffix}", f"{stem}{labels_suffix}")
    assert np.unique(scene.labels, return_counts=True)[1].tolist() == expected_counts


def test_read_scene_real_library_gives_label_column(data_dir):
    stem = data_dir / "spectral/envi_library_berlin/library_berlin"
    expected = np.loadtxt(f"{stem}.csv", str, delimiter=",", skiprows=1, usecols=1)
    scene = read_scene(f"{stem}.hdr", f"{stem}.csv:level_1")
    assert list(map(scene.get_class_name, scene.labels)) == expected.tolist()
