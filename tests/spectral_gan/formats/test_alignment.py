import numpy as np
import pytest

from offlabel_core.errors import InputError
from spectral_gan.formats import read_scene

NAMED_SPECTRA = ",name,400,500\n0,p,1,2\n1,q,3,4\n2,r,5,6\n"


def test_label_image_of_other_resolution_and_extent_gives_nearest_label(
    write_tiff, cube, assert_matches_cube
):
    fine_labels = np.random.default_rng(0).choice(np.array([0, 3, 7, 99], np.uint8), (6, 20))
    cube_path = write_tiff("cube.tif", cube, pixel_size=2)
    labels_path = write_tiff("a.tif", fine_labels, 1, origin=(500_004, 3_999_998), nodata=99)
    expected = np.zeros((4, 6), int)
    expected[1:, 2:] = fine_labels[::2, :8:2] % 99
    assert_matches_cube(read_scene(cube_path, labels_path), expected)
    # Pixels outside the label image stay unlabelled when 0 is a class.
    scene = read_scene(cube_path, labels_path, unlabelled="none")
    assert len(scene.labels) == np.sum(fine_labels[::2, :8:2] != 99)


def test_label_image_in_other_crs_is_reprojected(
    write_tiff, cube, label_image, assert_matches_cube
):
    # The southern variant of a UTM zone differs by 10,000 km of northing.
    labels_path = write_tiff("a.tif", label_image, 2, (500_000, 14_000_000), crs="EPSG:32733")
    assert_matches_cube(read_scene(write_tiff("cube.tif", cube, pixel_size=2), labels_path))


def test_label_image_that_does_not_fit_is_refused(write_tiff, write_npy, cube, label_image):
    cube_path = write_tiff("cube.tif", cube, pixel_size=2)
    with pytest.raises(InputError, match="extents"):
        read_scene(cube_path, write_tiff("a.tif", label_image, 2, origin=(0, 0)))
    with pytest.raises(InputError, match="one label for each"):
        read_scene(cube_path, write_npy("a.npy", label_image.T))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (",name,class\n0,r,7\n1,p,5\n2,q,6\n", [5, 6, 7]),
        ("file,class\nr,7\nother,1\nq,6\np,5\n", [5, 6, 7]),
        ("name,class\nr,7\np,5\n", [5, 7]),
        ("id,class\n1,7\n2,6\n3,5\n", [7, 6, 5]),
    ],
)
def test_label_table_is_matched_by_name(write_text, text, expected):
    scene = read_scene(write_text("a.csv", NAMED_SPECTRA), write_text("y.csv", text))
    assert scene.labels.tolist() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,class\nr,7\nP,5\nq,6\n", "has 'p' where .* has 'P'"),
        ("name,class\nr.asd,7\np.asd,5\nq.asd,6\n", "make the names equal"),
        ("name,class\nr,7\np,5\np,6\n", "gives 'p' two labels"),
    ],
)
def test_label_table_with_mismatched_names_is_refused(write_text, text, cause):
    with pytest.raises(InputError, match=cause):
        read_scene(write_text("a.csv", NAMED_SPECTRA), write_text("y.csv", text))
