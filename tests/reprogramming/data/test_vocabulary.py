import json

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from offlabel_core.errors import InputError
from reprogramming.data.task import WORDS
from reprogramming.data.vocabulary import FIRST_TOKEN, PAD, UNKNOWN, Tokeniser, Vocabulary

TOKENISERS = st.builds(
    Tokeniser, st.sampled_from(["character", "word"]), st.booleans(), st.booleans()
)
EDGE_CASE_CHARACTERS = "aAΣσςİß '’.,-\n\r\t\u2028\x85\xa0\u0301\u200cकि中😀\0"
TEXTS = st.lists(st.text(EDGE_CASE_CHARACTERS, min_size=5) | st.text(), min_size=1, max_size=6)


@given(TEXTS, TOKENISERS, st.data())
def test_vocabulary_decode_then_encode_returns_same_ids(texts, tokeniser, data):
    assume(any(map(tokeniser.split, texts)))
    vocabulary = Vocabulary.build(texts, tokeniser)
    ids = data.draw(st.lists(st.integers(FIRST_TOKEN, vocabulary.size - 1)))
    text = vocabulary.decode(ids)
    assert vocabulary.encode([text]).ids.tolist() == ids
    assert "".join(text.splitlines()) == text
    assert Vocabulary.from_json(json.loads(json.dumps(vocabulary.to_json()))) == vocabulary


def test_vocabulary_encode_gives_ragged_ids_in_frequency_order():
    vocabulary = Vocabulary.build(["b a b", "c b a"], WORDS, min_count=2)
    assert vocabulary.tokens == ("b", "a")
    rows = vocabulary.encode(["A c b b", "", "b"], max_length=3)
    assert [array.tolist() for array in rows] == [[3, UNKNOWN, 2, 2], [0, 3, 3], [3, 0, 1]]
    assert {array.dtype for array in (*rows, *vocabulary.encode([]))} == {np.dtype("int32")}


def test_vocabulary_decode_omits_padding_and_rejects_out_of_range_ids():
    vocabulary = Vocabulary(("b", "a"), WORDS)
    assert vocabulary.decode([3, UNKNOWN, PAD]) == "a \ufffd"
    for token_id in -1, 4:
        with pytest.raises(IndexError):
            vocabulary.decode([token_id])


@pytest.mark.parametrize("tokens", [(), ("a", "a"), ("a b",), ("A",), ("",)])
def test_vocabulary_tokens_that_cannot_round_trip_are_refused(tokens):
    with pytest.raises(InputError):
        Vocabulary(tokens, WORDS)


def test_tokeniser_words_keep_apostrophes_and_combining_marks():
    assert WORDS.split("Don't, किताब مُحَمَّد!") == ["don't", ",", "किताब", "مُحَمَّد", "!"]
