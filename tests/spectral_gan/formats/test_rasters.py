import numpy as np
import pytest
from PIL import Image
from rasterio.enums import ColorInterp

from offlabel_core.errors import InputError
from spectral_gan.formats import read_scene, read_spectra


def write_pages(path, pages):
    first_page, *other_pages = map(Image.fromarray, pages)
    first_page.save(path, save_all=True, append_images=other_pages)
    return path


def test_geotiff_band_metadata_is_applied(write_tiff, cube):
    def add_metadata(dataset):
        dataset.scales, dataset.offsets = [0.5] * 5, [2] * 5
        for band in dataset.indexes:
            dataset.update_tags(band, wavelength=400 + band, bbl=int(band != 3))

    spectra = read_spectra(write_tiff("a.tif", cube, edit=add_metadata, nodata=1))
    np.testing.assert_array_equal(spectra.values, cube.reshape(-1, 5)[1:, [0, 1, 3, 4]] / 2 + 2)
    assert spectra.wavelengths.tolist() == [401, 402, 404, 405]


def test_geotiff_band_descriptions_give_wavelengths(write_tiff, cube):
    def describe_bands(dataset):
        dataset.descriptions = "0.45 Micrometers", "0.5 Micrometers"

    spectra = read_spectra(write_tiff("a.tif", cube[..., :2], edit=describe_bands))
    assert spectra.wavelengths.tolist() == [450, 500]


@pytest.mark.parametrize("band_count", [3, 5])
def test_tiff_alpha_band_masks_pixels_and_is_dropped(write_tiff, cube, label_image, band_count):
    def mark_alpha(dataset):
        dataset.colorinterp = [*dataset.colorinterp[:-1], ColorInterp.alpha]

    values = np.dstack([cube[..., :band_count], 255 * (label_image > 0)]).astype(np.uint8)
    spectra = read_spectra(write_tiff("a.tif", values, edit=mark_alpha))
    np.testing.assert_array_equal(spectra.values, cube[label_image > 0][:, :band_count])


def test_tiff_fourth_measured_band_tagged_as_alpha_is_kept(write_tiff, cube):
    values = (cube[..., :4] - 1).astype(np.uint8)[..., ::-1]
    spectra = read_spectra(write_tiff("a.tif", values))
    np.testing.assert_array_equal(spectra.values, values.reshape(-1, 4))


@pytest.mark.parametrize("page_axis", [2, 0])
def test_tiff_pages_are_stacked(
    tmp_path, write_npy, cube, label_image, assert_matches_cube, page_axis
):
    pages = [*np.moveaxis(cube, page_axis, 0).astype(np.float32), np.zeros((2, 2), np.float32)]
    scene = read_scene(write_pages(tmp_path / "a.tif", pages), write_npy("b.npy", label_image))
    assert_matches_cube(scene)
    assert "with another size" in scene.format_summary()


def test_tiff_pages_of_several_bands_are_refused(tmp_path):
    with pytest.raises(InputError, match="2 pages of 3 bands"):
        read_spectra(write_pages(tmp_path / "a.tif", np.ones((2, 4, 6, 3), np.uint8)))


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA"])
def test_png_mask_gives_stored_numbers(
    tmp_path, write_npy, cube, label_image, assert_matches_cube, mode
):
    Image.fromarray(label_image).convert(mode).save(tmp_path / "a.png")
    assert_matches_cube(read_scene(write_npy("a.npy", cube), tmp_path / "a.png"))


def test_png_mask_colours_become_classes(tmp_path, write_npy, cube, label_image):
    palette = np.zeros((8, 3), np.uint8)
    palette[3], palette[7] = (255, 0, 0), (0, 128, 0)
    Image.fromarray(palette[label_image]).save(tmp_path / "a.png")
    scene = read_scene(write_npy("a.npy", cube), tmp_path / "a.png")
    assert scene.class_names == {0: "#008000", 1: "#ff0000"}
    np.testing.assert_array_equal(scene.labels, label_image[label_image > 0] == 3)
