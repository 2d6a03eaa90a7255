from pathlib import Path

import numpy as np
import pytest

from offlabel_core.errors import InputError
from reprogramming.data.task import CHARACTERS
from reprogramming.data.vocabulary import Vocabulary
from reprogramming.kernel import Kernel
from reprogramming.programs.label_maps import LabelMap
from reprogramming.programs.program import Program


@pytest.fixture
def run_apply(offlabel):
    """Runs `apply` on in.txt by default, with a saved program that maps a to X and b to Y."""
    vocabulary = Vocabulary(("a", "b"), CHARACTERS)
    weights = np.zeros((vocabulary.size, 1, 2), np.float32)
    weights[2:, 0] = np.eye(2)
    Program(
        Kernel(weights, np.zeros(2, np.float32)),
        vocabulary,
        Vocabulary(("X", "Y"), CHARACTERS),
        LabelMap(("0", "1"), ("p", "q"), (0, 1)),
    ).save("run/program.safetensors")
    Path("in.txt").write_bytes("ab\r\n\r\nbba".encode("utf-16"))
    defaults = {"experiment": "apply", "workdir": "run", "input": "in.txt"}
    return lambda **flags: offlabel(**defaults | flags)


def test_apply_writes_rewrites_to_stdout_and_description_to_stderr(run_apply, capfd):
    run_apply()
    output = capfd.readouterr()
    assert output.out == "XY\n\nYYX\n"
    assert "Read in.txt: 3 rows, 1 of them blank; one text per line.\n" in output.err


def test_apply_unknown_tokens_are_reported(run_apply, capfd):
    Path("in.txt").write_text("aA\nBB\n")
    run_apply()
    assert "75% of tokens unknown in the first 2 rows" in capfd.readouterr().err


@pytest.mark.parametrize("output", ["notes.txt", "run/program.safetensors"])
def test_apply_existing_output_is_replaced_only_with_overwrite(run_apply, output):
    Path("notes.txt").write_text("notes")
    original = Path(output).read_bytes()
    with pytest.raises(InputError, match="--overwrite"):
        run_apply(output=output)
    assert Path(output).read_bytes() == original
    run_apply(output=output, overwrite=True)
    assert Path(output).read_text() == "XY\n\nYYX\n"


def test_apply_output_equal_to_input_is_refused(run_apply):
    with pytest.raises(InputError, match="replace --input"):
        run_apply(output="in.txt", overwrite=True)


def test_apply_sweep_directory_needs_one_program_file(run_apply):
    Path("run/program.safetensors").rename("run/program-0.safetensors")
    with pytest.raises(InputError, match="holds a sweep"):
        run_apply()
    run_apply(workdir="run/program-0.safetensors", output="out.txt")
    assert Path("out.txt").read_text() == "XY\n\nYYX\n"


def test_apply_table_in_bucket_writes_output_to_bucket(run_apply, bucket):
    (bucket / "in.csv").write_text("id,text\n1,ba\n2,\n")
    run_apply(input=bucket / "in.csv", output=bucket / "out.txt")
    assert (bucket / "out.txt").read_text() == "YX\n\n"
