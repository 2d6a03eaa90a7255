import shutil
from pathlib import Path

import numpy as np
import pytest

from offlabel_core.errors import InputError
from offlabel_core.io import paths
from spectral_gan import ReferenceVictim, SpectrumGenerator

# A generator of class 1 (grass) and its victim, which knows classes 1, 4 and 7.
ARTEFACTS = Path(__file__).parents[2] / "artefacts"


@pytest.fixture
def run_sample(offlabel):
    """Runs the experiment on the directory `run`, which holds only a generator."""
    Path("run").mkdir()
    shutil.copy(ARTEFACTS / "generator-v1.safetensors", "run/generator.safetensors")
    return lambda **flags: offlabel(**{"experiment": "sample", "workdir": "run"} | flags)


def test_sample_class_name_writes_generator_samples(run_sample, capsys):
    run_sample(num_samples=50, target_class="Grass", seed=3, output="a.csv")
    expected = SpectrumGenerator.load("run/generator.safetensors").sample(50, seed=3)
    samples = np.loadtxt("a.csv", np.float32, delimiter=",", skiprows=1)
    np.testing.assert_array_equal(samples, expected)
    assert "a generator of 6 bands for 1 class" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("existing_name", "output"), [("run/sampled.npy", None), ("a.csv", "a.csv"), ("a.hdr", "a.sli")]
)
def test_sample_existing_file_is_replaced_only_with_overwrite(run_sample, existing_name, output):
    content, flags = b"ENVI\nfile type = ENVI Spectral Library\n", {"num_samples": 5}
    flags |= {"output": output} if output else {}
    Path(existing_name).write_bytes(content)
    with pytest.raises(InputError, match=f"{existing_name} already exists.*--overwrite"):
        run_sample(**flags)
    assert Path(existing_name).read_bytes() == content
    run_sample(**flags, overwrite=True)
    assert Path(existing_name).read_bytes() != content


def test_sample_only_fooling_writes_reference_victim_errors(run_sample, capsys):
    shutil.copy(ARTEFACTS / "spectral-victim-v1.safetensors", "run/victim.safetensors")
    run_sample(num_samples=1500, only_fooling=True)
    probabilities = ReferenceVictim.load("run/victim.safetensors")(np.load("run/sampled.npy"))
    assert np.sum(probabilities.argmax(1) != 0) == 1500
    assert "Acceptance rate" in capsys.readouterr().out


def test_sample_only_fooling_queries_named_victim(run_sample):
    Path("model.py").write_text("def predict(spectra):\n    return 1 + 3 * (spectra[:, 1] > 500)\n")
    run_sample(num_samples=100, only_fooling=True, victim="py:model.py:predict")
    assert np.sum(np.load("run/sampled.npy")[:, 1] > 500) == 100


def test_sample_urls_are_read_and_written(run_sample, bucket):
    (bucket / "generator.safetensors").write_bytes(Path("run/generator.safetensors").read_bytes())
    run_sample(workdir=bucket, num_samples=20)
    assert np.load(paths.download(bucket / "sampled.npy")).shape == (20, 6)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"only_fooling": True}, "needs your victim again"),
        ({"victim": "py:model.py:predict"}, "needs --only_fooling"),
        ({"target_class": "trees"}, r"no class trees; choose from 1 \(grass\)"),
        ({"output": "a.txt"}, "end its name with"),
    ],
)
def test_sample_invalid_flags_are_refused(run_sample, flags, message):
    with pytest.raises(InputError, match=message):
        run_sample(**flags)
