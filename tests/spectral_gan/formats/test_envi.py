import gzip
import itertools

import numpy as np
import pytest

from offlabel_core.errors import InputError
from spectral_gan.formats import read_scene, read_spectra


@pytest.mark.parametrize(
    ("interleave", "byte_order"), list(itertools.product(["bsq", "bil", "bip"], "<>"))
)
def test_envi_any_layout_gives_same_pixels(write_envi, cube, interleave, byte_order):
    path = write_envi("a.raw", cube, "", interleave, byte_order, offset=37)
    np.testing.assert_array_equal(
        read_spectra(path.with_suffix(".hdr")).values, cube.reshape(-1, 5)
    )


@pytest.mark.parametrize("interleave", ["bil", "bip"])
def test_envi_major_frame_offsets_are_skipped(write_envi, cube, interleave):
    path = write_envi("a.img", cube, "major frame offsets = {3, 8}\n", interleave)
    lines = np.frombuffer(path.read_bytes(), np.uint8).reshape(len(cube), -1)
    path.write_bytes(np.pad(lines, [(0, 0), (3, 8)], constant_values=255).tobytes())
    np.testing.assert_array_equal(read_spectra(path).values, cube.reshape(-1, 5))


def test_envi_compressed_data_is_decompressed(write_envi, cube):
    path = write_envi("a.img", cube, "file compression = 1\n")
    path.write_bytes(gzip.compress(path.read_bytes()))
    np.testing.assert_array_equal(read_spectra(path).values, cube.reshape(-1, 5))


def test_envi_metadata_is_applied_unless_as_stored(write_envi, cube, label_image):
    stored = cube.copy()
    stored[..., 1] = stored[0, 1, 3] = -50
    fields = (
        "bbl = {1, 1, 1, 1,\n  ; a comment, with a brace }\n 0}\ndata ignore value = -50\n"
        "; wavelength = {1\nReflectance Scale Factor = 100\nsensor type =\n"
        "wavelength units = Micrometers\nwavelength = {0.4, 0.5, 0.6, 0.7, 0.8}\n"
    )
    labels_path = write_envi("truth", label_image, "class names = { , a, , grass, c, d, e, soil}\n")
    path = write_envi("cube", stored, fields)
    scene = read_scene(path, labels_path)
    np.testing.assert_allclose(scene.spectra, cube[label_image > 0][1:, [0, 2, 3]] / 100, rtol=1e-6)
    np.testing.assert_allclose(scene.wavelengths, [400, 600, 700])
    assert scene.class_names == {3: "grass", 7: "soil"}
    scene = read_scene(path, labels_path, as_stored=True)
    np.testing.assert_array_equal(scene.spectra, stored[label_image > 0][1:])


def test_envi_fields_after_long_line_are_read_and_aux_xml_is_ignored(write_envi, write_text, cube):
    fields = f"description = {{{'x' * 20_000}}}\ndata ignore value = 1\n"
    write_text(
        "a.img.aux.xml",
        '<PAMDataset><Metadata domain="ENVI"><MDI key="data_ignore_value">120</MDI></Metadata>'
        "</PAMDataset>",
    )
    spectra = read_spectra(write_envi("a.img", cube, fields))
    np.testing.assert_array_equal(spectra.values, cube.reshape(-1, 5)[1:])


def test_envi_inline_comments_are_ignored(write_envi, cube):
    fields = "reflectance scale factor = 2 ; halved\nbbl = {1, 0, 0,\n0, 1}; water bands\n"
    assert read_spectra(write_envi("a.img", cube, fields)).values[0].tolist() == [0.5, 2.5]


def test_envi_reflectance_gains_replace_radiance_gains(write_envi, cube):
    fields = (
        "data gain values = {9, 9, 9, 9, 9}\ndata reflectance gain values = {1, 2, 3, 4, 5}\n"
        "data reflectance offset values = {0, 0, 0, 0, 7}\n"
    )
    spectra = read_spectra(write_envi("a.img", cube, fields))
    assert spectra.values[0].tolist() == [1, 4, 9, 16, 32]


@pytest.mark.parametrize(
    "fields",
    [
        "wavelength units = Nanometer\nwavelength = {450, 500}",
        "wavelength units = Angstroms\nwavelength = {4500, 5000}",
        "wavelength units = Millimeters\nwavelength = {0.00045, 0.0005}",
        "wavelength units = Unknown\nwavelength = {0.45, 0.5,}",
        "band names = {Band 1 (450 Nanometers), Band 2 (0.5 um)}",
    ],
)
def test_envi_wavelengths_in_any_unit_become_nanometres(write_envi, cube, fields):
    spectra = read_spectra(write_envi("a.img", cube[..., :2], fields))
    np.testing.assert_allclose(spectra.wavelengths, [450, 500])


def test_envi_map_info_locates_labels(write_envi, write_tiff, cube, label_image):
    fields = "map info = {UTM, 1, 1, 500000, 4000000, 2, 2, 33, North, WGS-84}\n"
    labels_path = write_tiff("a.tif", label_image[1:], 2, origin=(500_000, 3_999_998))
    scene = read_scene(write_envi("cube.img", cube, fields), labels_path)
    np.testing.assert_array_equal(scene.spectra, cube[1:][label_image[1:] > 0])


def test_envi_header_encoding_follows_mark_or_setting(write_envi, write_npy, cube, label_image):
    cube_path = write_npy("cube.npy", cube)
    path = write_envi("a.img", label_image, "class names = {-, a, b, blé}\n").with_suffix(".hdr")
    text = path.read_text("utf-8").replace("\n", "\r\n")
    for encoding in "utf-8-sig", "utf-16":
        path.write_bytes(text.encode(encoding))
        assert read_scene(cube_path, path).class_names[3] == "blé"
    path.write_bytes(text.encode("cp1252"))
    with pytest.raises(InputError, match="not utf-8 text"):
        read_scene(cube_path, path)
    assert read_scene(cube_path, path, encoding="cp1252").class_names[3] == "blé"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("data type = 2", "data type = 1", "2 times its declared size"),
        ("samples = 6", "samples = 5", "1.2 times its declared size"),
        ("bands = 5", "bands = 6", "cut short"),
        ("interleave = bsq", "", "needs an interleave"),
        ("lines = 4", "", "whole number for 'lines'"),
        ("header offset = 0", "bbl = {1, 0}", "2 values of 'bbl' instead of 5"),
        ("header offset = 0", "description = {a\nbbl = {0, 1, 1, 1, 1}", "closing brace"),
        ("header offset = 0", "data ignore value = zero", "invalid number"),
        ("header offset = 0", "minor frame offsets = {2, 0}", "without frame offsets"),
        ("ENVI", "BYTEORDER I", "not an ENVI header"),
    ],
)
def test_envi_inconsistent_header_is_refused(write_envi, cube, old, new, cause):
    path = write_envi("a.img", cube).with_suffix(".hdr")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_spectra(path)


def test_envi_library_matches_labels_by_spectra_names(write_envi, write_text):
    fields = "file type = ENVI Spectral Library\nspectra names = {oak, elm}\n"
    path = write_envi("a.sli", np.array([[1, 2, 3], [4, 5, 6]]), fields, offset=8)
    scene = read_scene(path, write_text("a.csv", "name,class\nelm,8\noak,9\n"))
    assert (scene.spectra.tolist(), scene.labels.tolist()) == ([[1, 2, 3], [4, 5, 6]], [9, 8])
