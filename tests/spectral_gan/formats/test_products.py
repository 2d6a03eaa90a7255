import h5py
import numpy as np
import pytest

from spectral_gan.formats import read_scene, read_spectra


@pytest.fixture
def offset_labels_path(write_tiff, label_image):
    """The label image with a border, so that only map coordinates can align it."""
    return write_tiff("gt.tif", np.pad(label_image, 1), 2, origin=(499_998, 4_000_002))


def test_emit_lookup_table_locates_labels(tmp_path, write_tiff, write_text, cube, label_image):
    # The map shows the swath transposed, above one row that is outside it.
    swath_columns, swath_rows = np.pad(np.indices((6, 4)) + 1, [(0, 0), (0, 1), (0, 0)])
    with h5py.File(tmp_path / "emit.nc", "w") as file:
        file["reflectance"] = cube.astype(np.float32)
        file["reflectance"].attrs["_FillValue"] = np.float32([6])
        file["sensor_band_parameters/wavelengths"] = [400.5, 500, 600, 1400, 2000]
        file["sensor_band_parameters/good_wavelengths"] = np.uint8([1, 1, 1, 0, 1])
        file.update({"location/glt_x": swath_columns, "location/glt_y": swath_rows})
        file.attrs["geotransform"] = [15, 0.25, 0, 40, 0, -0.25]
    write_text("emit.hdr", "ENVI\nlines = 4\nsamples = 6\nbands = 5\ndata type = 4\n")
    map_labels = np.pad(label_image.T, [(0, 1), (0, 0)], constant_values=9)
    labels_path = write_tiff("gt.tif", map_labels, 0.25, (15, 40), crs="EPSG:4326")
    scene = read_scene(tmp_path / "emit.nc", labels_path)
    np.testing.assert_array_equal(scene.spectra, cube[label_image > 0][1:, [0, 1, 2, 4]])
    np.testing.assert_array_equal(scene.labels, label_image[label_image > 0][1:])
    assert scene.wavelengths.tolist() == [400.5, 500, 600, 2000]


def test_neon_scale_windows_and_map_info_are_applied(
    tmp_path, cube, label_image, offset_labels_path
):
    with h5py.File(tmp_path / "neon.h5", "w") as file:
        group = file.create_group("SITE/Reflectance")
        group.attrs["Band_Window_1_Nanometers"] = [1340, 1445]
        group["Reflectance_Data"] = cube
        group["Reflectance_Data"].attrs.update({"Scale_Factor": 100.0, "Data_Ignore_Value": 6.0})
        group["Metadata/Spectral_Data/Wavelength"] = [400, 500, 600, 1400, 2000]
        group["Metadata/Ancillary_Imagery/Weather_Quality_Indicator"] = np.ones((4, 6, 3))
        group["Metadata/Coordinate_System/EPSG Code"] = "32633"
        group["Metadata/Coordinate_System/Map_Info"] = (
            "UTM,  1.000,  1.000,  500000.00,  4000000.0,  2.0,  2.0,  33,  North,  WGS-84,  "
            "units=Meters, 0"
        )
    scene = read_scene(tmp_path / "neon.h5", offset_labels_path)
    expected = cube[label_image > 0][1:, [0, 1, 2, 4]] / 100
    np.testing.assert_allclose(scene.spectra, expected, rtol=1e-6)
    assert scene.wavelengths.tolist() == [400, 500, 600, 2000]


def write_prisma(path, level, cube, attributes):
    """Stores bands 0 to 2 as VNIR, after an unused band, and 3 and 4 as SWIR; both descending."""
    stored = cube.astype(np.uint16).transpose(0, 2, 1)
    with h5py.File(path, "w") as file:
        group = file.create_group(f"HDFEOS/SWATHS/PRS_{level}_HCO/Data Fields")
        group["VNIR_Cube"] = np.pad(stored[:, 2::-1], [(0, 0), (1, 0), (0, 0)])
        group["SWIR_Cube"] = stored[:, :2:-1]
        file.attrs.update({"List_Cw_Vnir": [0, 600, 500, 400], "List_Cw_Swir": [2000, 1500]})
        file.attrs.update(attributes)
    return path


def test_prisma_level_2_cubes_are_joined_scaled_and_located(
    tmp_path, cube, label_image, offset_labels_path
):
    attributes = {"L2ScaleVnirMin": 1, "L2ScaleVnirMax": 65536, "Epsg_Code": 32633}
    attributes |= {"L2ScaleSwirMin": 0, "L2ScaleSwirMax": 2 * 65535}
    attributes |= {"Product_ULcorner_easting": 500_001, "Product_ULcorner_northing": 3_999_999}
    attributes |= {"Product_LRcorner_easting": 500_011, "Product_LRcorner_northing": 3_999_993}
    cube[0, 1] = 0
    scene = read_scene(
        write_prisma(tmp_path / "a.he5", "L2D", cube, attributes), offset_labels_path
    )
    expected = cube[label_image > 0][1:] * [1, 1, 1, 2, 2] + [1, 1, 1, 0, 0]
    np.testing.assert_array_equal(scene.spectra, expected)
    assert scene.wavelengths.tolist() == [400, 500, 600, 1500, 2000]


def test_prisma_level_1_named_cube_is_scaled(tmp_path, cube):
    path = write_prisma(tmp_path / "a.he5", "L1", cube, {"ScaleFactor_Swir": 4, "Offset_Swir": 1})
    spectra = read_spectra(f"{path}:SWIR_Cube")
    np.testing.assert_array_equal(spectra.values, cube.reshape(-1, 5)[:, 3:] / 4 - 1)
