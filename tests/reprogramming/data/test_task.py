from collections import Counter

import numpy as np
import pytest

from offlabel_core.errors import InputError
from reprogramming.data.task import CHARACTERS, WORDS, choose_tokeniser, make_task
from reprogramming.data.vocabulary import UNKNOWN


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["a good film", "not good", "bad"], WORDS),
        (["这部电影很好看", "不好", "a b"], CHARACTERS),
        (["这部电影很好看 演员都非常出色", "ภาพยนตร์เรื่องนี้ ดีมากจริงๆ"], CHARACTERS),
        (["这部 电影 很 好看", "演员 都 非常 出色"], WORDS),
        (["이 영화는 정말 재미있었습니다"], WORDS),
    ],
)
def test_choose_tokeniser_uses_words_only_if_spaces_separate_them(texts, expected):
    assert choose_tokeniser(texts) == expected


def test_make_task_stratifies_and_builds_vocabulary_from_training_split():
    task = make_task([f"word {index}" for index in range(1000)], [0] * 900 + [1] * 100)
    assert Counter(task.test.labels.tolist()) == {0: 180, 1: 20}
    assert Counter(task.validation.labels.tolist()) == {0: 90, 1: 10}
    assert UNKNOWN not in task.train.rows.ids
    assert set(task.test.rows.ids[1::2].tolist()) == {UNKNOWN}
    assert task.test.class_names == ("0", "1")


def test_make_task_given_test_split_is_kept_and_removed_from_training():
    task = make_task(list("abcdefgh"), "xyxyxyxy", test=(["A", "z"], "xy"))
    assert sorted(task.test.texts) == ["A", "z"]
    assert sorted([*task.train.texts, *task.validation.texts]) == list("bcdefgh")


def test_make_task_test_class_absent_from_training_is_refused():
    with pytest.raises(InputError, match=r"'0', '1' .* absent .* 'x', 'y'"):
        make_task(list("abcdefgh"), "xyxyxyxy", test=(["i", "j"], [0, 1]))


def test_make_task_long_texts_stay_whole_in_every_split():
    texts = [f"{'ab' * 400}{index}" for index in range(10)]
    task = make_task(texts, "xy" * 5, test=(["ab" * 1000], "x"))
    assert set(task.train.rows.lengths.tolist()) == {801}
    assert (task.test.rows.lengths.tolist(), task.max_length) == ([2000], 2000)


def test_make_task_max_length_truncates_texts_and_rows_alike():
    texts = [f"w{index // 2} a b tail{index}" for index in range(40)]
    task = make_task(texts, [index // 2 % 2 for index in range(40)], max_length=3)
    splits = task.train, task.validation, task.test
    assert sorted(text for split in splits for text in split.texts) == sorted(
        f"w{index} a b" for index in range(20)
    )
    np.testing.assert_array_equal(task.vocabulary.encode(task.test.texts).ids, task.test.rows.ids)
    assert "truncated 40 to 3 tokens; dropped 20 as duplicates" in task.description


def test_make_task_all_test_tokens_unknown_is_refused_or_logged(caplog):
    texts, labels = [f"a{index} b{index} c{index}" for index in range(60)], "xy" * 30
    with pytest.raises(InputError, match=r"100% of the test words .* `token_level`"):
        make_task(texts, labels)
    make_task(texts, labels, tokeniser=WORDS)
    assert "100% of the test words" in caplog.text


def test_task_fingerprint_depends_on_data_and_not_on_name():
    def get_fingerprint(labels, name="task"):
        return make_task(list("abcdefgh"), labels, name=name).fingerprint

    assert get_fingerprint("xyxyxyxy") == get_fingerprint("xyxyxyxy", "other")
    assert len({get_fingerprint(labels) for labels in ("xyxyxyxy", "xyxyxyxx", "xzxzxzxz")}) == 3


@pytest.mark.parametrize(
    ("texts", "labels", "cause"),
    [
        ("abcdef", "xxxxxx", "from 2 to"),
        ("ab", "xy", "too few"),
        ("abc", "xy", "3 texts but 2 labels"),
        (["a", None], "xy", "string"),
        ("ab", [0, float("nan")], "missing"),
    ],
)
def test_make_task_invalid_lists_are_refused(texts, labels, cause):
    with pytest.raises(InputError, match=cause):
        make_task(list(texts), labels)
