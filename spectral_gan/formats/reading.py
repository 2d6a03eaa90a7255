"""Reads a file of spectra, with or without labels."""

import contextlib
from pathlib import Path
from typing import Unpack

import numpy as np

from offlabel_core.errors import require
from offlabel_core.io.text_files import strip_compression_suffix
from spectral_gan.data.classes import format_classes, get_default_class_name
from spectral_gan.data.options import ReadKeywords, ReadSettings, create_read_settings
from spectral_gan.data.scenes import Scene
from spectral_gan.formats.alignment import align_labels
from spectral_gan.formats.extraction import Spectra, extract_spectra
from spectral_gan.formats.labels import UNLABELLED, encode_labels
from spectral_gan.formats.opening import (
    Location,
    locate_file,
    open_labels,
    open_spectra,
    translate_read_errors,
)
from spectral_gan.formats.sources import Source, require_size_limit


def read_spectra(path: str | Path, **keywords: Unpack[ReadKeywords]) -> Spectra:
    """Reads every valid spectrum of a file, which needs no labels.

    The arguments are those of `read_scene`.
    """
    settings = create_read_settings(keywords)
    with contextlib.ExitStack() as stack:
        source = open_spectra(locate_file(path), settings, stack)
        require_size_limit(source.path, source.shape)
        return extract_spectra(source, np.ones(source.shape[:-1], bool), settings)


def read_scene(
    path: str | Path, labels_path: str | Path | None = None, **keywords: Unpack[ReadKeywords]
) -> Scene:
    """Reads the labelled spectra of an image, a spectral library or a table.

    Args:
      path: the spectra, as a local path or gs:// URL. FILE:NAME selects an array or a sheet.
      labels_path: the labels, by default in `path` too. FILE:NAME selects an array, a sheet, a
        column or an attribute of polygons.
      keywords: fields of `ReadSettings`, such as `as_stored` and `no_data`.

    Returns:
      The scene, whose `notes` say what was dropped or changed.

    Raises:
      InputError: a file is unreadable or ambiguous, or the labels do not fit the spectra.
    """
    settings, location = create_read_settings(keywords), locate_file(path)
    labels_location = locate_file(labels_path) if labels_path else Location(location.path)
    label_column = None
    if labels_location.path.samefile(location.path) and (
        labels_location.sheet_name in (None, location.sheet_name)
    ):
        label_column = labels_location.name
        labels_location = Location(location.path, label_column)
    with contextlib.ExitStack() as stack:
        spectra = open_spectra(location, settings, stack, label_column)
        return build_scene(
            spectra, open_labels(labels_location, spectra, settings, stack), settings
        )


def build_scene(source: Source, label_source: Source, settings: ReadSettings) -> Scene:
    """Returns the scene of the spectra in `source` that `label_source` labels."""
    is_image = len(source.shape) == 3
    with translate_read_errors(label_source.path):
        labels = encode_labels(label_source, is_image and not label_source.features, settings)
        require(
            np.any(labels.ids != UNLABELLED),
            f"{label_source.path} labels no spectrum: {'; '.join(labels.notes)}.",
        )
        class_ids = np.unique(labels.ids[labels.ids != UNLABELLED])
        labels, source = align_labels(labels, label_source, source)
    spectra = extract_spectra(source, labels.ids != UNLABELLED, settings)
    ids = labels.ids[tuple(spectra.positions.T)]
    notes = [*spectra.notes, *label_source.notes, *labels.notes]
    if empty_ids := np.setdiff1d(class_ids, ids).tolist():
        names = {i: labels.class_names.get(i, get_default_class_name(i)) for i in empty_ids}
        notes.append(f"no valid spectrum has class {format_classes(names)}")
    return Scene(
        spectra.values,
        ids,
        labels.class_names,
        positions=spectra.positions if is_image else None,
        shape=(source.shape[0], source.shape[1]) if is_image else None,
        wavelengths=spectra.wavelengths,
        name=strip_compression_suffix(source.path).stem,
        notes=tuple(notes),
        stored_units=spectra.stored_units,
    )
