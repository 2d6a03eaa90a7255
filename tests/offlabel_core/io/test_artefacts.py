import numpy as np
import pytest

from offlabel_core.errors import InputError
from offlabel_core.io import artefacts

ARRAYS = {"layer": {"kernel": np.arange(6.0).reshape(2, 3).T}, "step": np.int32(4)}


@pytest.fixture
def path(tmp_path):
    artefacts.save_artefact(
        tmp_path / "a.safetensors", "program", ARRAYS, {"classes": ["جيد", "bad"]}
    )
    return tmp_path / "a.safetensors"


def test_load_artefact_transposed_scalar_and_non_latin_values_round_trip(path):
    arrays, metadata = artefacts.load_artefact(path, "program")
    assert arrays["layer"]["kernel"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert (arrays["step"].shape, arrays["step"].dtype, arrays["step"]) == ((), np.int32, 4)
    assert metadata == {"classes": ["جيد", "bad"]}


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-3],
        lambda data: data[:-1] + b"\x01",
        lambda data: data.replace(b"bad", b"sad"),
    ],
)
def test_load_artefact_damaged_file_is_refused(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="is damaged"):
        artefacts.load_artefact(path, "program")


def test_load_artefact_other_kind_or_newer_format_is_named(path, monkeypatch):
    with pytest.raises(InputError, match="holds a program, not a generator"):
        artefacts.load_artefact(path, "generator")
    monkeypatch.setattr(artefacts, "FORMAT_VERSION", artefacts.FORMAT_VERSION - 1)
    with pytest.raises(InputError, match="upgrade offlabel"):
        artefacts.load_artefact(path, "program")


def test_save_artefact_at_url_round_trips(bucket):
    url = f"{bucket}/toy.safetensors"
    with pytest.raises(InputError, match=f"There is no toy at {url}"):
        artefacts.load_artefact(url, "toy")
    artefacts.save_artefact(url, "toy", {"weights": np.arange(3)}, {"name": "é"})
    arrays, metadata = artefacts.load_artefact(url, "toy")
    assert (arrays["weights"].tolist(), metadata) == ([0, 1, 2], {"name": "é"})
