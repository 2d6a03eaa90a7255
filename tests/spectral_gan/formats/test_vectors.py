import json

import numpy as np
import pyogrio
import pytest
import shapely
from rasterio import warp

from offlabel_core.errors import InputError
from spectral_gan.formats import read_scene

# On a grid of 2 m pixels from (500000, 4000000), these cover columns 0 and 1, and rows 2 and 3
# of columns 4 and 5.
BOXES = [
    shapely.box(500_000, 3_999_992, 500_004, 4_000_000),
    shapely.box(500_008, 3_999_992, 500_012, 3_999_996),
]
EXPECTED_LABELS = np.array([[3, 3, 0, 0, 0, 0]] * 2 + [[3, 3, 0, 0, 7, 7]] * 2)


@pytest.fixture
def cube_path(write_tiff, cube):
    return write_tiff("cube.tif", cube, pixel_size=2)


def write_layer(path, geometries, attributes, **options):
    columns = [np.array(values) for values in attributes.values()]
    options = {"geometry_type": "Polygon", "crs": "EPSG:32633"} | options
    pyogrio.raw.write(path, shapely.to_wkb(geometries), columns, list(attributes), **options)
    return path


def format_geojson(geometries, labels):
    features = [
        {"type": "Feature", "geometry": geometry, "properties": {"class": label}}
        for geometry, label in zip(geometries, labels, strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp"])
def test_polygons_label_pixel_centres(tmp_path, cube_path, assert_matches_cube, suffix):
    path = write_layer(tmp_path / f"a{suffix}", BOXES, {"id": [1, 2], "cover": [3, 7]})
    assert_matches_cube(read_scene(cube_path, path), EXPECTED_LABELS)


def test_geojson_in_degrees_is_reprojected(write_text, cube_path, assert_matches_cube):
    geometries = warp.transform_geom("EPSG:32633", "EPSG:4326", BOXES)
    path = write_text("a.json", format_geojson([*geometries, None], [3, 7, 9]), "utf-16")
    assert_matches_cube(read_scene(cube_path, path), EXPECTED_LABELS)


def test_polygons_overlap_of_two_classes_is_unlabelled(tmp_path, cube_path):
    overlapping = shapely.box(500_002, 3_999_998, 500_006, 4_000_000)
    path = write_layer(tmp_path / "a.gpkg", [BOXES[0], overlapping], {"class": [0, 1]})
    scene = read_scene(cube_path, path)
    assert scene.positions[:3].tolist() == [[0, 0], [0, 2], [1, 0]]
    assert scene.labels.tolist() == [0, 1, 0, 0, 0, 0, 0, 0]
    assert "several classes" in scene.format_summary()


def test_geopackage_ambiguous_layer_and_attribute_need_names(tmp_path, cube_path):
    path = write_layer(tmp_path / "a.gpkg", BOXES, {"class": [1, 2]}, layer="old")
    write_layer(path, BOXES, {"level": [1, 1], "crop": ["rye", "oat"]}, layer="new")
    with pytest.raises(InputError, match="layers 'old', 'new'"):
        read_scene(cube_path, path)
    with pytest.raises(InputError, match="one of 'level', 'crop'"):
        read_scene(cube_path, f"{path}:new")
    assert read_scene(cube_path, f"{path}:new/crop").class_names == {0: "oat", 1: "rye"}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.geojson", format_geojson([shapely.geometry.mapping(BOXES[0])], [1]), "longitude"),
        ("a.geojson", format_geojson([{"type": "Point", "coordinates": [15, 9]}], [1]), "extents"),
        ("a.geojson", '{"type": "FeatureCollection", "features": [', "not valid JSON"),
        ("a.geojson", format_geojson([{"type": "Point", "coordinates": ["x"]}], [1]), "Feature 1"),
        ("a.geojson", '{"features": [], "crs": {"properties": {"name": "local"}}}', "no EPSG code"),
        (
            "a.json",
            format_geojson([{"type": "Point", "coordinates": [105, 0]}], [1]),
            "Cannot conv",
        ),
        ("a.json", "[1, 2]", "not a GeoJSON"),
        ("a.gpkg", "text", "damaged"),
    ],
)
def test_unusable_vector_file_is_refused(write_text, cube_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read_scene(cube_path, write_text(name, text))


def test_polygons_without_georeferenced_image_are_refused(tmp_path, write_npy, cube):
    path = write_layer(tmp_path / "a.gpkg", BOXES, {"class": [1, 2]})
    with pytest.raises(InputError, match="not a georeferenced image"):
        read_scene(write_npy("a.npy", cube), path)
