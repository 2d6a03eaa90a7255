"""A small labelled cube, and writers for the formats that several test modules need."""

import warnings

import numpy as np
import pytest


@pytest.fixture
def cube():
    """[4 rows, 6 columns, 5 bands] of distinct values."""
    return np.arange(1, 121, dtype=np.int16).reshape(4, 6, 5)


@pytest.fixture
def label_image():
    """[4, 6] with classes 3 and 7, and 0 for no label."""
    return np.array([0, 3, 7, 0, 3], np.uint8)[np.arange(24).reshape(4, 6) % 5]


@pytest.fixture
def assert_matches_cube(cube, label_image):
    """Asserts that a scene holds the pixels of `cube` where `labels` is positive."""

    def assert_matches(scene, labels=label_image):
        np.testing.assert_array_equal(scene.spectra, cube[labels > 0])
        np.testing.assert_array_equal(scene.labels, labels[labels > 0])
        np.testing.assert_array_equal(scene.positions, np.argwhere(labels))
        assert scene.shape == (4, 6)

    return assert_matches


@pytest.fixture
def write_text(tmp_path):
    def write_file(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write_file


@pytest.fixture
def write_npy(tmp_path):
    def write_file(name, values):
        np.save(tmp_path / name, values)
        return tmp_path / name

    return write_file


@pytest.fixture
def write_envi(tmp_path):
    """Writes 16-bit integers and their header, and returns the data file's path."""

    def write_files(name, values, fields="", interleave="bsq", byte_order="<", offset=0):
        path, values = tmp_path / name, np.atleast_3d(values)
        axes = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}[interleave]
        path.write_bytes(bytes(offset) + values.transpose(axes).astype(f"{byte_order}i2").tobytes())
        path.with_suffix(".hdr").write_text(
            "ENVI\nlines = {}\nsamples = {}\nbands = {}\n".format(*values.shape)
            + f"data type = 2\ninterleave = {interleave}\nheader offset = {offset}\n"
            + ("byte order = 1\n" if byte_order == ">" else "")
            + fields,
            "utf-8",
        )
        return path

    return write_files


@pytest.fixture
def write_tiff(tmp_path):
    """Writes a TIFF, which is georeferenced if `pixel_size` is given. `edit` gets the dataset."""
    import rasterio

    def write_file(
        name, values, pixel_size=None, origin=(500_000, 4_000_000), edit=None, **options
    ):
        bands = np.moveaxis(np.atleast_3d(values), -1, 0)
        if pixel_size:
            transform = rasterio.transform.from_origin(*origin, pixel_size, pixel_size)
            options = {"crs": "EPSG:32633", "transform": transform} | options
        path, size = tmp_path / name, bands.shape[::-1]
        with (
            warnings.catch_warnings(action="ignore"),  # about a missing georeference
            rasterio.open(path, "w", "GTiff", *size, dtype=bands.dtype, **options) as dataset,
        ):
            if edit:
                edit(dataset)
            dataset.write(bands)
        return path

    return write_file
