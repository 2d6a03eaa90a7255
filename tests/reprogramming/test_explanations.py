import numpy as np

from reprogramming import LabelMap, Program, Tokeniser, Vocabulary
from reprogramming.data.task import Split
from reprogramming.explanations import telling_tokens
from reprogramming.kernel import Kernel


def test_telling_tokens_unbalanced_classes_omits_shared_and_rare_tokens():
    vocabulary = Vocabulary(tuple("abcd"), Tokeniser("character"))
    identity = Kernel(np.eye(6, 4, -2, np.float32)[:, None], np.zeros(4, np.float32))
    label_map = LabelMap(("0", "1"), ("large", "small"), (0, 1))
    # Every text contains "c", and only four contain "d".
    texts = ["ac"] * 46 + ["acd"] * 4 + ["bc"] * 5
    labels = np.repeat([0, 1], [50, 5])
    split = Split(texts, labels, vocabulary.encode(texts), label_map.task_classes)
    program = Program(identity, vocabulary, vocabulary, label_map)
    assert telling_tokens(program, split) == {"a": "large", "b": "small"}
