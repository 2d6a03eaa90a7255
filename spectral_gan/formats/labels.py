"""Converts stored labels (numbers, names, colours or one-hot vectors) to class ids."""

import collections
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from offlabel_core.errors import require
from offlabel_core.io.tables import describe_merged_labels, format_names, get_canonical_spellings
from spectral_gan.data.classes import find_class_id
from spectral_gan.data.options import ReadSettings
from spectral_gan.formats import cells
from spectral_gan.formats.sources import Source

UNLABELLED = int(np.iinfo(np.int32).min)

# Values that tools write for "no label". They are that only beside far smaller class ids.
_IGNORE_VALUES = (255, 999, 9999, 32767, 65535)
_SMALL_ID_LIMIT = 100
_MAX_COLOURS = 64
_BLACK = "#000000"
_KEEP_ALL = ReadSettings(unlabelled=("none",))


class Labels(NamedTuple):
    ids: np.ndarray  # [rows, columns] or [n] int32, with UNLABELLED where there is no class
    class_names: Mapping[int, str]
    notes: tuple[str, ...] = ()


def encode_labels(source: Source, is_image: bool, settings: ReadSettings) -> Labels:
    """Returns the class ids of the labels in `source`.

    Args:
      is_image: whether they label the pixels of a grid, instead of rows or features.
    """
    values, rank = source.read_all(), 2 if is_image else 1
    require(values.dtype.kind in "biufSU", f"{source.path} holds {values.dtype}, not labels.")
    if values.ndim > rank and sum(size > 1 for size in values.shape) <= rank:
        unit_axes = [axis for axis, size in enumerate(values.shape) if size == 1]
        values = values.squeeze(tuple(unit_axes[rank - values.ndim :]))
    if values.dtype.kind in "SU":
        texts = np.strings.decode(values, "utf-8") if values.dtype.kind == "S" else values
        names, codes = np.unique(np.strings.strip(texts), return_inverse=True)
        return _encode_names(source, names.tolist(), codes.reshape(values.shape), settings)
    if values.ndim == rank + 1:
        return _encode_channels(source, values, settings)
    is_known = np.isfinite(values) & ~np.isin(values, source.no_data)
    return _encode_numbers(source, values, is_known, settings, zero_is_class=not is_image)


def _get_unlabelled_texts(settings: ReadSettings) -> list[str] | None:
    """Returns the values that the user calls unlabelled, or None to use the default ones."""
    if settings.unlabelled is None:
        return None
    return [] if settings.unlabelled == ("none",) else list(settings.unlabelled)


def _describe_unlabelled(counts: Mapping[str, int]) -> tuple[str, ...]:
    """Returns a note on the values that were left out by default, given the count of each."""
    if not counts:
        return ()
    parts = " and ".join(f"{count:,} labelled {value}" for value, count in counts.items())
    remedy = "`unlabelled=none` keeps them"
    if len(counts) > 1:
        remedy += f", and `unlabelled={list(counts)[-1]}` leaves out only that value"
    return (f"left out {parts} ({remedy})",)


def _encode_numbers(
    source: Source,
    values: np.ndarray,
    is_known: np.ndarray,
    settings: ReadSettings,
    zero_is_class: bool,
) -> Labels:
    numbers, counts = np.unique(values[is_known].astype(np.float64), return_counts=True)
    requested = _get_unlabelled_texts(settings)
    if requested is None:
        is_dropped = _find_default_unlabelled(numbers, source.class_names, zero_is_class)
    else:
        is_dropped = np.isin(numbers, [_parse_label(source, text) for text in requested])
    class_ids = numbers[~is_dropped]
    require(
        np.all(class_ids % 1 == 0) and np.all(np.abs(class_ids) < 2**31),
        f"The labels in {source.path} are not whole class numbers; "
        "if they were resampled, use the nearest neighbour.",
    )
    ids = np.full(values.shape, UNLABELLED, np.int32)
    is_labelled = is_known & ~np.isin(values, numbers[is_dropped])
    ids[is_labelled] = values[is_labelled]
    dropped = zip(numbers[is_dropped], counts[is_dropped], strict=True)
    notes = _describe_unlabelled({f"{number:g}": count for number, count in dropped})
    if requested is not None:
        notes = (f"left out {counts[is_dropped].sum():,} labels in `unlabelled`",) * bool(notes)
    if missing_count := np.sum(~is_known):
        notes += (f"left out {missing_count:,} whose label is missing",)
    return Labels(ids, source.class_names, notes)


def _find_default_unlabelled(
    numbers: np.ndarray, class_names: Collection[int], zero_is_class: bool
) -> np.ndarray:
    """Returns which of the distinct, ascending label values mean no class by convention."""
    if zero_is_class and numbers.tolist() == [-1, 1]:
        return np.zeros(2, bool)
    is_dropped = numbers < 0 if zero_is_class else numbers <= 0
    kept = numbers[~is_dropped]
    if len(kept) > 1 and kept[-1] in _IGNORE_VALUES and kept[-2] < _SMALL_ID_LIMIT:
        is_dropped[-1] = int(kept[-1]) not in class_names
    return is_dropped


def _parse_label(source: Source, text: str) -> float:
    """Returns the stored number for a value of `unlabelled`, which may be a class's name."""
    if cells.is_number_or_missing(text):
        return cells.parse_number(text)
    class_id = find_class_id(source.class_names, text)
    require(class_id is not None, f"{source.path} has no label {text!r}; correct `unlabelled`.")
    return float(class_id or 0)


def _encode_names(
    source: Source,
    names: Sequence[str],
    codes: np.ndarray,
    settings: ReadSettings,
    default_unlabelled: Collection[str] = cells.MISSING_WORDS,
) -> Labels:
    """Numbers the classes from 0 in sorted order. `codes` are indices into the distinct `names`."""
    # Of two equally frequent spellings, the one that occurs first becomes the class's name.
    _, first_indices, totals = np.unique(codes, return_index=True, return_counts=True)
    counts = collections.Counter({names[i]: int(totals[i]) for i in np.argsort(first_indices)})
    requested = _get_unlabelled_texts(settings)
    unknown = [text for text in requested or () if text not in counts]
    require(
        not unknown,
        f"{source.path} has no label {format_names(unknown)}; set `unlabelled` to some of "
        f"{format_names(names)}.",
    )
    unlabelled = default_unlabelled if requested is None else requested
    dropped = {name: counts.pop(name) for name in names if name and name in unlabelled}
    notes = _describe_unlabelled(dropped)
    if requested:
        notes = (f"left out {sum(dropped.values()):,} labels in `unlabelled`",)
    if missing_count := counts.pop("", 0):
        notes += (f"left out {missing_count:,} whose label is missing",)

    if counts and all(map(cells.is_number, counts)) and dropped:
        numbers = np.array([cells.parse_number(x) if x in counts else np.nan for x in names])[codes]
        labels = _encode_numbers(source, numbers, ~np.isnan(numbers), _KEEP_ALL, zero_is_class=True)
        return labels._replace(notes=notes)
    # Numbering the labels as names would change every class id because of one stray cell.
    texts = [name for name in counts if not cells.is_number(name)]
    require(
        settings.exact_labels or not 0 < 10 * sum(map(counts.__getitem__, texts)) < counts.total(),
        f"The labels in {source.path} are numbers except for {format_names(texts)}; correct those, "
        "list them in `unlabelled`, or give `exact_labels=true` to read every label as a name.",
    )

    spellings = {name: name for name in counts}
    if not settings.exact_labels:
        spellings = get_canonical_spellings(counts.elements())
    for merge in describe_merged_labels(spellings):
        notes += (f"{merge} (`exact_labels=true` keeps them apart)",)
    class_names = dict(enumerate(sorted(set(spellings.values()))))
    id_by_name = {name: class_id for class_id, name in class_names.items()}
    id_by_code = [id_by_name[spellings[name]] if name in counts else UNLABELLED for name in names]
    return Labels(np.array(id_by_code, np.int32)[codes], class_names, notes)


def _encode_channels(source: Source, values: np.ndarray, settings: ReadSettings) -> Labels:
    """Encodes labels whose last axis is a one-hot vector or, in an image, a colour."""
    is_known = np.asarray(np.isfinite(values).all(axis=-1))
    values = np.where(is_known[..., None], values, 0)
    is_binary = np.all((values == 0) | (values == 1))
    if is_binary and values.sum(axis=-1).max() <= 1:
        class_ids, is_known = values.argmax(axis=-1), np.asarray(values.any(axis=-1))
        labels = _encode_numbers(source, class_ids, is_known, settings, zero_is_class=True)
        return labels._replace(notes=("numbered the one-hot labels from 0", *labels.notes))
    is_colour = values.ndim == 3 and values.shape[-1] == 3 and np.isin(values, range(256)).all()
    require(
        is_colour,
        f"{source.path} has shape {source.shape}, which is neither one label for each spectrum, "
        "one-hot vectors nor RGB colours; give one class for each spectrum.",
    )
    if np.all(values == values[..., :1]):  # a grey image that was saved as RGB
        return _encode_numbers(source, values[..., 0], is_known, settings, zero_is_class=False)
    colours, codes = np.unique(values.astype(np.int32) @ [2**16, 2**8, 1], return_inverse=True)
    require(
        len(colours) <= _MAX_COLOURS,
        f"{source.path} has {len(colours):,} colours, over the limit of {_MAX_COLOURS}; save the "
        "mask with one colour for each class, without anti-aliasing.",
    )
    names = [f"#{colour:06x}" for colour in colours]
    labels = _encode_names(source, names, codes.reshape(is_known.shape), settings, [_BLACK])
    return labels._replace(ids=np.where(is_known, labels.ids, UNLABELLED))
