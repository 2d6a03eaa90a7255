import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from offlabel_core.victims.replay import ReplayIndex, StoredBatch, compute_input_digests

TEXTS = st.lists(st.sampled_from("abcd"), min_size=1, max_size=6)


@given(stored=st.lists(TEXTS, max_size=4), calls=st.lists(TEXTS, max_size=3), data=st.data())
def test_take_matches_a_linear_search_for_the_first_unused_answer(stored, calls, data):
    """Each stored answer is its own position, so a match shows which entry was taken."""
    batches, unused = [], []
    for batch_id, texts in enumerate(stored):
        positions = len(unused) + np.arange(len(texts))
        digests = compute_input_digests(texts)
        batches.append(StoredBatch(batch_id, False, digests, positions, positions, None, None))
        unused.extend(zip(positions, texts, strict=True))
    index = ReplayIndex(batches)
    for texts in calls:
        position, expected = data.draw(st.integers(0, 8)), {}
        for input_index, text in enumerate(texts):
            if entries := [entry for entry in unused if entry[1] == text and entry[0] >= position]:
                expected[input_index] = entries[0][0]
                unused.remove(entries[0])
        digests = compute_input_digests(texts)
        assert np.flatnonzero(index.find_stored(digests, position)).tolist() == list(expected)
        actual = {
            input_index: match.batch.answers[row]
            for match in index.take_matches(digests, position)
            for input_index, row in zip(match.input_indices, match.batch_rows, strict=True)
        }
        assert actual == expected


def test_input_digests_depend_on_each_input_only():
    spectra = np.float32([[1, 2], [1, np.nextafter(np.float32(2), 3)], [1, 2]])
    for inputs in spectra, np.asfortranarray(spectra), ["é", "\ud800", "é"]:
        first, second, third = compute_input_digests(inputs)
        assert first == third != second
        assert compute_input_digests(inputs[1:2])[0] == second
