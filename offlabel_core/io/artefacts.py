"""Trained models as safetensors files with JSON metadata. Loading one never runs code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from flax import traverse_util

from offlabel_core.errors import InputError, require
from offlabel_core.io import files, paths
from offlabel_core.io.hashing import compute_fingerprint

FORMAT_VERSION = 1


def save_artefact(path: Path | str, kind: str, arrays: Mapping[str, Any], metadata: object) -> None:
    """Stores nested dictionaries of arrays, and JSON metadata, at a path or `gs://` URL."""
    flat_arrays = {
        name: np.asarray(array, order="C")
        for name, array in traverse_util.flatten_dict(dict(arrays), sep="/").items()
    }
    metadata_json = files.to_json(metadata)
    header = {
        "format_version": str(FORMAT_VERSION),
        "kind": kind,
        "metadata": metadata_json,
        "sha256": compute_fingerprint(metadata_json, flat_arrays),
    }
    files.write_bytes(paths.to_path(path), safetensors.numpy.save(flat_arrays, header))


def load_artefact(path: Path | str, kind: str) -> tuple[dict[str, Any], Any]:
    """Returns the arrays and metadata that `save_artefact` stored.

    Raises:
      InputError: if the file is missing, damaged, of another `kind` or of a newer format.
    """
    local_path = paths.download(paths.to_path(path))
    require(local_path.is_file(), f"There is no {kind} at {path}; train one first.")
    damage_message = (
        f"{path} is damaged or is not an offlabel {kind}; restore it or train it again."
    )
    try:
        with safetensors.safe_open(local_path, "numpy") as file:
            header = file.metadata() or {}
            version = header.get("format_version", "")
            require(version.isdecimal(), damage_message)
            require(
                int(version) <= FORMAT_VERSION,
                f"{path} has format version {version} and this offlabel reads up to "
                f"{FORMAT_VERSION}; upgrade offlabel.",
            )
            require(
                header.get("kind") == kind, f"{path} holds a {header.get('kind')}, not a {kind}."
            )
            flat_arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise InputError(damage_message) from error
    require(
        header.get("sha256") == compute_fingerprint(header.get("metadata", ""), flat_arrays),
        damage_message,
    )
    return traverse_util.unflatten_dict(flat_arrays, sep="/"), json.loads(header["metadata"])
