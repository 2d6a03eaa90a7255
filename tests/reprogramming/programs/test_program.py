import dataclasses
import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offlabel_core.errors import InputError
from reprogramming import (
    Classifier,
    FunctionVictim,
    LabelMap,
    Program,
    Tokeniser,
    Vocabulary,
    make_task,
)
from reprogramming.data.ragged import pack_rows
from reprogramming.kernel import Kernel
from reprogramming.programs import program as programs

ROOT = Path(__file__).parents[3]
CHARACTERS = Tokeniser("character")
# Outputs "q" for "b", and "p" for padding, unknown tokens and "a".
PROGRAM = Program(
    Kernel(np.float32([[[1, 0]], [[1, 0]], [[1, 0]], [[0, 1]]]), np.zeros(2, np.float32)),
    Vocabulary(("a", "b"), CHARACTERS),
    Vocabulary(("p", "q"), CHARACTERS),
    LabelMap(("P", "Q", "tie"), ("mostly a", "mostly b"), (0, 1, -1)),
)


def predict_majority(texts):
    differences = [text.count("p") - text.count("q") for text in texts]
    return np.array(["tie", "P", "Q"])[np.sign(differences)]


def create_test_split(texts, labels):
    class_names = sorted(set(labels))
    train_texts = [f"{name} {index}" for name in class_names for index in range(20)]
    return make_task(train_texts, np.repeat(class_names, 20), test=(texts, labels)).test


@pytest.fixture
def victim():
    return FunctionVictim(predict_majority, ["p", "q"])


@settings(max_examples=60)
@given(st.sampled_from([1, 2, 5]), st.lists(st.lists(st.integers(1, 5), max_size=9), max_size=6))
def test_rewrite_rows_across_blocks_and_empty_rows_matches_equation_2(k, texts):
    weights = np.float32(np.random.default_rng(k).normal(size=(6, k, 4)))
    expected = [
        sum(weights[tokens.get(i + k // 2 - j, 0), j] for j in range(k)).argmax()
        for tokens in (dict(enumerate(text)) for text in texts)
        for i in tokens
    ]
    rows = pack_rows(list(itertools.chain(*texts)), list(map(len, texts)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(programs, "_BLOCK_LENGTH", 8)
        output_rows = programs.rewrite_rows(Kernel(weights, np.zeros(4, np.float32)), rows)
    assert output_rows.ids.tolist() == expected


def test_program_rewrite_empty_unknown_and_long_texts_outputs_one_token_each():
    assert PROGRAM.rewrite(["", "b?a", "ab" * 6000]) == ["", "qpp", "pq" * 6000]


def test_program_rewrite_fixed_length_pads_and_truncates():
    program = dataclasses.replace(PROGRAM, fixed_length=3)
    assert program.rewrite(["", "b", "abbbb"]) == ["ppp", "qpp", "pqq"]


def test_program_rewrite_single_string_raises():
    with pytest.raises(InputError, match="list of texts"):
        PROGRAM.rewrite("ab")


def test_program_predict_unmapped_label_returns_none(victim):
    assert PROGRAM.predict(victim, ["aab", "b", "ab"]) == ["mostly a", "mostly b", None]


def test_program_predict_long_text_uses_first_10000_tokens(victim):
    texts = ["a" * 4999 + "b" * 5001, "a" * 5001 + "b" * 9000]
    assert PROGRAM.predict(victim, texts) == ["mostly b", "mostly a"]


def test_program_predict_victim_with_other_tokens_raises():
    with pytest.raises(InputError, match="victim that the program was trained for"):
        PROGRAM.predict(FunctionVictim(predict_majority, ["q", "p"]), ["a"])


def test_program_accuracy_wrong_and_unmapped_labels_count_as_errors(victim):
    labels = ["mostly a", "mostly b", "mostly b", "mostly a", "mostly b"]
    split = create_test_split(["aab", "abb", "bb", "b", "ab"], labels)
    assert PROGRAM.accuracy(victim, split) == 3 / 5


@pytest.mark.parametrize("labels", [["x", "y", "y"], ["mostly a", "mostly b", "neither"]])
def test_program_accuracy_split_of_other_task_raises(victim, labels):
    with pytest.raises(InputError, match=f"{labels[-1]}.*'mostly a', 'mostly b'"):
        PROGRAM.accuracy(victim, create_test_split(["a", "b", "ab"], labels))


def test_program_accuracy_unnamed_split_with_label_out_of_range_raises(victim):
    split = create_test_split(["a", "b", "ab"], ["x", "y", "z"])._replace(class_names=())
    with pytest.raises(InputError, match="labels from 0 to 2"):
        PROGRAM.accuracy(victim, split)


def test_program_load_after_save_restores_all_fields(tmp_path):
    dataclasses.replace(PROGRAM, fixed_length=3).save(tmp_path / "program.safetensors")
    loaded = Program.load(tmp_path / "program.safetensors")
    assert loaded.rewrite(["ba", "?bbb"]) == ["qpp", "pqq"]
    assert loaded.label_map == PROGRAM.label_map


def test_program_load_format_version_1_reprograms_stored_classifier():
    classifier = Classifier.load(ROOT / "tests/artefacts/text-classifier-v1.safetensors")
    program = Program.load(ROOT / "tests/artefacts/program-v1.safetensors")
    victim, texts = classifier.as_victim(), ["0110", "8998"]
    assert program.predict(victim, texts) == ["low", "high"]
    class_by_label = program.label_map.as_dict()
    labels = classifier.predict(program.rewrite(texts))
    assert [class_by_label[label] for label in labels] == ["low", "high"]


def test_program_from_docs_example_reaches_75_percent():
    page = (ROOT / "docs/text.md").read_text(encoding="utf-8")
    namespace = {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], namespace)
    assert namespace["program"].accuracy(namespace["victim"], namespace["task"].test) > 0.75
