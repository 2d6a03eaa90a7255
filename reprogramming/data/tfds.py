"""Reads the text classification sets of tensorflow-datasets."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from offlabel_core.errors import InputError, OfflabelError, import_extra, require
from offlabel_core.io import paths
from reprogramming.data.columns import Table
from reprogramming.data.files import Dataset, assemble_dataset
from reprogramming.data.options import DataSettings
from reprogramming.data.records import Records, extract_records
from reprogramming.data.sources import check_size

if TYPE_CHECKING:
    from tensorflow_datasets.core import DatasetBuilder


def read_tfds_dataset(name: str, data_dir: Path, settings: DataSettings) -> Dataset:
    """Reads a set from $TFDS_DATA_DIR, or else from `data_dir`/tfds, preparing it if necessary.

    Raises:
      InputError: the set cannot be prepared, is too large, or has no text and label features.
    """
    directory = paths.read_path_variable("TFDS_DATA_DIR") or data_dir / "tfds"
    try:
        builder = _prepare_builder(name, directory)
    except OfflabelError:
        raise
    except Exception as error:  # builders are arbitrary code, and raise arbitrary exceptions
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        raise InputError(f"tensorflow-datasets cannot prepare {name}: {cause}") from error
    check_size(name, builder.info.dataset_size, settings)
    require("train" in builder.info.splits, f"{name} has no train split.")
    if paths.is_url(builder.data_path):
        builder = _download_builder(builder)

    def read_split(split: str) -> Records:
        table = _read_table(name, builder, split)
        return extract_records(
            table, settings, require_column=split == "train", require_every_label=True
        )

    return assemble_dataset(name, list(builder.info.splits), read_split, settings)


def _read_table(name: str, builder: "DatasetBuilder", split: str) -> Table:
    """Returns the scalar features of a split, which excludes images and sequences."""
    features = builder.info.features
    columns = [column for column in features if features[column].shape == ()]
    require(columns, f"{name} has no text features.")
    rows = [[row[column] for column in columns] for row in _iterate_rows(builder, split)]
    return Table(
        name,
        columns,
        read_column=lambda index: [_decode_bytes(row[index]) for row in rows],
        class_names={column: getattr(features[column], "names", ()) for column in columns},
    )


def _decode_bytes(value: object) -> object:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _iterate_rows(builder: "DatasetBuilder", split: str) -> Iterable[Mapping[str, object]]:
    if builder.info.file_format.value == "array_record":
        return builder.as_data_source(split)
    import_extra("tensorflow", "tensorflow")
    return builder.as_dataset(split).as_numpy_iterator()


def _download_builder(builder: "DatasetBuilder") -> "DatasetBuilder":
    """Returns a builder for a local copy: an ArrayRecord source makes one read for each row."""
    import tensorflow_datasets as tfds

    return tfds.builder_from_directory(paths.download(builder.data_path))


def _prepare_builder(name: str, directory: Path) -> "DatasetBuilder":
    import tensorflow_datasets as tfds

    builder = tfds.builder(name, data_dir=directory)
    if not builder.is_prepared():
        import_extra("tensorflow", "tensorflow")
        config = tfds.download.DownloadConfig(try_download_gcs=False)
        builder.download_and_prepare(download_config=config, file_format="array_record")
    return builder
