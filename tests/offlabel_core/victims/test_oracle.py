import sys

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from offlabel_core.errors import VictimError
from offlabel_core.victims.oracle import Oracle


def test_oracle_with_mutating_function_batches_counts_and_preserves_inputs():
    batch_sizes = []

    def double_inputs(batch):
        batch_sizes.append(len(batch))
        batch *= 2
        return batch

    oracle, inputs = Oracle(double_inputs, batch_size=2), np.arange(5)
    assert oracle(inputs).tolist() == [0, 2, 4, 6, 8]
    assert batch_sizes == [2, 2, 1]
    assert (oracle.budget.query_count, inputs.tolist()) == (5, [0, 1, 2, 3, 4])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: texts.split(), "raised AttributeError: .* accepts a list of 2 strings"),
        (lambda texts: sys.exit(3), "raised SystemExit: 3"),
        (lambda texts: [0], "returned 1 answers for 2 inputs"),
        (lambda texts: np.ones((len(texts), len(texts) + 1)), r"returned per-input shape \(2,\)"),
    ],
)
def test_oracle_with_faulty_function_names_victim_and_cause(function, message):
    with pytest.raises(VictimError, match=f"The victim mine {message}"):
        Oracle(function, "mine", batch_size=2)(["a", "b", "c"])


@pytest.mark.parametrize(
    ("labels", "expected"), [(["water", "grass"], ("grass", "water")), ([7.0, 3.0], ("3", "7"))]
)
def test_class_names_of_bound_method_come_from_estimator(labels, expected):
    model = make_pipeline(LogisticRegression()).fit([[0], [1]], labels)
    assert Oracle(model.predict_proba).class_names == expected
    assert Oracle(lambda inputs: model.predict_proba(inputs)).class_names is None


def test_require_probabilities_with_logits_raises():
    with pytest.raises(VictimError, match="logits"):
        Oracle(len).require_probabilities(np.array([[2.0, -1.0]]))


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("CUDA out of memory.")])
def test_oracle_with_memory_error_suggests_smaller_batch(error):
    def raise_error(texts):
        raise error

    with pytest.raises(VictimError, match="set `victim_batch` below 2"):
        Oracle(raise_error)(["a", "b"])
