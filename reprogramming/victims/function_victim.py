"""A victim that is a Python function of a list of strings."""

from collections.abc import Callable, Sequence

import numpy as np

from offlabel_core.victims.oracle import Oracle
from reprogramming.data.vocabulary import RaggedTokens, Vocabulary
from reprogramming.victims.base import decode_rows, to_vocabulary


class FunctionVictim:
    """Any function that returns a label, a probability or a row of scores for each text.

    Args:
      function: takes a list of strings. It may be an `Oracle`.
      vocabulary: the tokens that a program may write, most useful first. A list is read as
        characters if no entry is longer than one, and otherwise as words.
      class_names: the class of each column of scores, or of each label numbered from 0. By
        default, the `classes_` of the function's estimator, or the labels of its dicts.
    """

    access = "scores"  # a function that returns only labels is detected at its first answer

    def __init__(
        self,
        function: Callable[[list[str]], object],
        vocabulary: Vocabulary | Sequence[str],
        class_names: Sequence[str] | None = None,
    ) -> None:
        self.oracle = function if isinstance(function, Oracle) else Oracle(function)
        self.vocabulary = to_vocabulary(vocabulary)
        self._class_names = None if class_names is None else tuple(map(str, class_names))

    @property
    def class_names(self) -> tuple[str, ...] | None:
        """The victim's classes, or None if only its answers reveal them."""
        return self._class_names or self.oracle.class_names

    def query(self, rows: RaggedTokens, token_count: int) -> np.ndarray:
        """Returns the result of `query_texts` for the texts of `rows`."""
        del token_count  # only a JAX victim truncates its embedding table
        return self.query_texts(decode_rows(rows, self.vocabulary))

    def query_texts(self, texts: list[str]) -> np.ndarray:
        """Returns string labels [n], or scores [n, classes] in the order of `class_names`."""
        answers = self.oracle(texts)
        return self._name_labels(answers) if answers.ndim == 1 else self._order_columns(answers)

    def _order_columns(self, scores: np.ndarray) -> np.ndarray:
        names, column_names = self.class_names, self.oracle.class_names
        if names and scores.shape[1] != len(names):
            raise self.oracle.create_error(
                f"returned {scores.shape[1]} scores for {len(names)} class names",
                "give one name for each column",
            )
        if names and column_names and names != column_names and set(names) == set(column_names):
            scores = scores[:, [column_names.index(name) for name in names]]
        return scores.astype(np.float64)

    def _name_labels(self, labels: np.ndarray) -> np.ndarray:
        """Replaces class indices by class names, unless the names are themselves integers."""
        names = self.class_names
        if not names or any(map(_is_integer, names)):
            return labels.astype(str)
        distinct_labels, inverse = np.unique(labels.astype(str), return_inverse=True)
        name_by_index = {str(index): name for index, name in enumerate(names)}
        for label in distinct_labels:
            if _is_integer(label) and label not in name_by_index:
                raise self.oracle.create_error(
                    f"returned the label {label} for {len(names)} class names",
                    "number the labels from 0, or return the names",
                )
        return np.array([name_by_index.get(label, label) for label in distinct_labels])[inverse]


def _is_integer(label: str) -> bool:
    return label.removeprefix("-").isdecimal()
