"""Assigns labels to spectra: by name in a table, and by position or map coordinates in an image."""

from collections.abc import Sequence

import numpy as np

from offlabel_core.errors import InputError, require
from offlabel_core.io.tables import format_names
from spectral_gan.formats import cells
from spectral_gan.formats.labels import UNLABELLED, Labels
from spectral_gan.formats.sources import Columns, Features, Georeference, Source, require_size_limit

# Any coordinate system serves if neither file names the one that they share.
_PLACEHOLDER_CRS = "EPSG:3857"


def align_labels(labels: Labels, label_source: Source, spectra: Source) -> tuple[Labels, Source]:
    """Returns one class id for each spectrum, and `spectra` with its bands last.

    Raises:
      InputError: the labels do not fit the spectra.
    """
    require_size_limit(spectra.path, spectra.shape[:-1])
    if label_source.features or (label_source.georeference and spectra.georeference):
        labels = _project_labels(labels, label_source, spectra)
    elif len(spectra.shape) == 2 and labels.ids.ndim == 1:
        labels = _match_rows(labels, label_source, spectra)
    if labels.ids.shape != spectra.shape[:-1] and spectra.alternative_axes:
        transposed = spectra.transpose_axes(spectra.alternative_axes)
        if labels.ids.shape == transposed.shape[:-1]:
            spectra = transposed
    require(
        labels.ids.shape == spectra.shape[:-1],
        f"{label_source.path} has labels of shape {labels.ids.shape} but {spectra.path} has "
        f"{spectra.shape[:-1]} spectra of {spectra.shape[-1]} bands; give one label for each"
        + (", or georeference both images." if len(spectra.shape) == 3 else "."),
    )
    return labels, spectra


def _find_row_names(columns: Columns) -> Sequence[str] | None:
    """Returns the column that best identifies rows: a key column, or else the first column."""
    candidates = [columns[name] for name in columns if cells.KEY_COLUMN_NAME.fullmatch(name)]
    candidates += list(columns.values())[:1]
    return max(
        candidates,
        key=lambda column: (len(set(column)), not cells.is_row_counter(column)),
        default=None,
    )


def _match_rows(labels: Labels, label_source: Source, spectra: Source) -> Labels:
    """Reorders the labels by name if both tables name their rows."""
    spectrum_names, label_names = map(_find_row_names, (spectra.columns, label_source.columns))
    if spectrum_names is None or label_names is None or list(spectrum_names) == list(label_names):
        return labels
    # A row counter or a column of groups shows nothing unless the other table has its values.
    is_counter = list(map(cells.is_row_counter, (spectrum_names, label_names)))
    has_groups = any(2 * len(set(names)) <= len(names) for names in (spectrum_names, label_names))
    shared_count = len(set(spectrum_names) & set(label_names))
    if all(is_counter) or (not shared_count and (any(is_counter) or has_groups)):
        return labels

    id_by_name: dict[str, int] = {}
    for name, class_id in zip(label_names, labels.ids.tolist(), strict=True):
        if id_by_name.setdefault(name, class_id) != class_id:
            raise InputError(
                f"{label_source.path} gives {name!r} two labels, and lists other rows than "
                f"{spectra.path}; make the names unique, or list them in the same order."
            )
    unmatched_spectra = [name for name in spectrum_names if name not in id_by_name]
    unmatched_labels = sorted(set(label_names) - set(spectrum_names))
    require(
        not (unmatched_spectra and unmatched_labels),
        f"{spectra.path} has {format_names(unmatched_spectra, 3)} where {label_source.path} has "
        f"{format_names(unmatched_labels, 3)}; make the names equal, or remove them from one file "
        "to match the rows in order.",
    )
    notes = [*labels.notes, "matched the labels by name"]
    if unmatched_spectra:
        notes.append(f"left out {len(unmatched_spectra):,} that {label_source.path.name} omits")
    ids = np.array([id_by_name.get(name, UNLABELLED) for name in spectrum_names], np.int32)
    return labels._replace(ids=ids, notes=tuple(notes))


def _project_labels(labels: Labels, label_source: Source, spectra: Source) -> Labels:
    """Gives each pixel the label at its centre, or UNLABELLED where there is none."""
    from rasterio._err import CPLE_BaseError  # rasterio has no public name for GDAL's errors

    grid = spectra.georeference
    if grid is None:
        raise InputError(
            f"{spectra.path} is not a georeferenced image, so the features of "
            f"{label_source.path} cannot be located on it; give a label image instead."
        )
    require_size_limit(spectra.path, grid.shape)
    try:
        if label_source.features:
            labels = _rasterize_features(labels, label_source.features, grid)
        elif label_source.georeference:
            ids = _resample_image(labels.ids, label_source.georeference, grid)
            labels = labels._replace(ids=ids)
    except CPLE_BaseError as error:
        raise InputError(
            f"Cannot convert the coordinates of {label_source.path} to those of {spectra.path} "
            f"({str(error)[:80].splitlines()[0]}); check their coordinate systems."
        ) from error
    if grid.swath:
        rows, columns = grid.swath.read_rows(), grid.swath.read_columns()
        is_used = (rows >= 0) & (columns >= 0) & (labels.ids != UNLABELLED)
        ids = np.full(spectra.shape[:2], UNLABELLED, np.int32)
        ids[rows[is_used], columns[is_used]] = labels.ids[is_used]
        labels = labels._replace(ids=ids)
    require(
        np.any(labels.ids != UNLABELLED),
        f"No label of {label_source.path} covers a pixel centre of {spectra.path}; check their "
        "extents and coordinate systems.",
    )
    return labels


def _resample_image(ids: np.ndarray, source: Georeference, grid: Georeference) -> np.ndarray:
    from rasterio import Affine, warp

    crs = grid.crs or source.crs or _PLACEHOLDER_CRS
    resampled = np.full(grid.shape, UNLABELLED, np.int32)
    # Shifting the grid gives a centre on the corner of four label pixels the upper left one.
    a, b, x, d, e, y = grid.transform[:6]
    warp.reproject(
        ids,
        resampled,
        src_transform=source.transform,
        src_crs=source.crs or crs,
        dst_transform=Affine(a, b, x - 1e-3 * (a + b), d, e, y - 1e-3 * (d + e)),
        dst_crs=crs,
        init_dest_nodata=False,
        resampling=warp.Resampling.nearest,
    )
    return resampled


def _rasterize_features(labels: Labels, features: Features, grid: Georeference) -> Labels:
    """Labels the pixels whose centres lie in features of exactly one class."""
    from rasterio import warp
    from rasterio.features import rasterize

    geometries, notes = list(features.geometries), list(labels.notes)
    if features.crs and grid.crs:
        geometries = warp.transform_geom(features.crs, grid.crs, geometries)
    else:
        notes.append("assumed that the features and the image share a coordinate system")
    order = [index for index in np.argsort(labels.ids) if labels.ids[index] != UNLABELLED]
    shapes = [(geometries[index], int(labels.ids[index])) for index in order]
    # Later shapes overwrite earlier ones, so these are the highest and lowest id at each pixel.
    highest, lowest = (np.full(grid.shape, UNLABELLED, np.int32) for _ in range(2))
    rasterize(shapes, out=highest, transform=grid.transform)
    rasterize(shapes[::-1], out=lowest, transform=grid.transform)
    if overlap_count := np.sum(highest != lowest):
        notes.append(f"left out {overlap_count:,} pixels in features of several classes")
    ids = np.where(highest == lowest, highest, UNLABELLED)
    return labels._replace(ids=ids, notes=tuple(notes))
