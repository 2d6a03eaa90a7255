import inspect
import pkgutil
import subprocess
import sys

import pytest

from experiments import flags
from experiments.registry import EXPERIMENTS
from offlabel_core.errors import InputError

URL = "s3://bucket/data.csv"


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_experiment_default_settings_match_function_signature(name):
    settings = flags.read_settings(flags.parse_flags(EXPERIMENTS, []), name, EXPERIMENTS[name])
    function = pkgutil.resolve_name(EXPERIMENTS[name].function)
    assert inspect.signature(function).bind(**settings).arguments == settings


def test_help_lists_every_experiment_without_importing_jax():
    command = [sys.executable, "-X", "importtime", "-m", "experiments", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"--experiment={name} " in result.stdout for name in EXPERIMENTS)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "absl" in imported
    assert not imported & {"jax", "torch", "matplotlib", "sklearn"}


def test_command_invalid_flag_prints_one_line_and_fails(offlabel_process):
    result = offlabel_process(experiment="nothing")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert result.stderr.startswith("offlabel: Unknown experiment 'nothing'; choose from")


@pytest.mark.parametrize(
    ("variables", "given_flags"),
    [
        ({}, {"experiment": "reprogram", "workdir": URL}),
        ({}, {"experiment": "reprogram", "data_dir": URL}),
        ({}, {"experiment": "reprogram", "original_task": URL}),
        ({}, {"experiment": "spectral_gan", "scene": URL}),
        ({}, {"experiment": "sample", "output": URL}),
        ({"OFFLABEL_CACHE": URL}, {"experiment": "reprogram"}),
        ({"TFDS_DATA_DIR": URL}, {"experiment": "reprogram", "original_task": "tfds:any"}),
    ],
)
def test_command_unsupported_url_is_refused_before_any_write(
    offlabel, tmp_path, monkeypatch, variables, given_flags
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=f"Unsupported URL {URL}"):
        offlabel(**given_flags)
    assert not list(tmp_path.iterdir())
