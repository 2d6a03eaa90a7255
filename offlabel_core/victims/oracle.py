"""A victim that is a Python function, whose calls are batched, counted and normalized."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from offlabel_core.errors import OfflabelError, VictimError
from offlabel_core.victims.answers import are_probabilities, concatenate_answers
from offlabel_core.victims.budget import QueryBudget
from offlabel_core.victims.normalization import AnswerError, AnswerNormalizer

Inputs = list[str] | np.ndarray  # texts, or spectra [n, bands]
VictimFunction = Callable[[Any], object]  # accepts one of the two kinds of `Inputs`
InputsT = TypeVar("InputsT", bound=Inputs)


class Oracle:
    """Calls a classifier in batches, and returns labels [n] or scores [n, classes].

    Args:
      function: returns an answer for each input, in any form that `AnswerNormalizer` supports.
      name: identifies the victim in error messages.
      batch_size: the maximum number of inputs in one call of `function`.
      abstention_label: a label that means that the victim declined to classify the input.
      budget: is charged for every input; by default, a new one with no limit.
    """

    def __init__(
        self,
        function: VictimFunction,
        name: str | None = None,
        batch_size: int = 256,
        abstention_label: str | None = None,
        budget: QueryBudget | None = None,
    ) -> None:
        self.function, self.batch_size = function, batch_size
        self.name: str = name or getattr(function, "__name__", None) or type(function).__name__
        self.abstention_label, self.budget = abstention_label, budget or QueryBudget()
        self._declared_class_names = get_declared_class_names(function)
        self._normalizer = AnswerNormalizer(abstention_label)

    @property
    def class_names(self) -> tuple[str, ...] | None:
        """The class of each column of scores, from `classes_` or from answers that name them."""
        return self._normalizer.column_names or self._declared_class_names

    def __call__(self, inputs: Inputs) -> np.ndarray:
        """Returns the normalized answers for a non-empty list or array of inputs."""
        return concatenate_answers(list(map(self.query_batch, self.split_batches(inputs))))

    def count_affordable(self, inputs: Inputs, reserved_count: int = 0) -> int:
        """Returns how many `inputs`, from the first, leave `reserved_count` in the budget."""
        return min(len(inputs), self.budget.get_spendable_count(reserved_count))

    def split_batches(self, inputs: InputsT) -> list[InputsT]:
        """Returns consecutive slices of `inputs` with at most `batch_size` entries."""
        starts = range(0, len(inputs), self.batch_size)
        return [cast(InputsT, inputs[start : start + self.batch_size]) for start in starts]

    def query_batch(self, batch: Inputs) -> np.ndarray:
        """Charges the budget, calls the function once, and returns its normalized answers."""
        self.budget.charge_queries(len(batch))
        try:
            return self._call_function(batch)
        except AnswerError as error:
            raise self.create_error(*error.args) from None

    def _call_function(self, batch: Inputs) -> np.ndarray:
        try:
            # A copy, because a function may standardize its input in place.
            return self._normalizer.normalize_output(self.function(batch.copy()), len(batch))
        except (OfflabelError, AnswerError):
            raise
        except (Exception, SystemExit) as error:
            cause = f"raised {format_exception(error)}"
            remedy = f"check that it accepts {_describe_batch(batch)}"
            if isinstance(error, MemoryError) or "out of memory" in cause.lower():
                remedy = f"set `victim_batch` below {len(batch)}"
            raise self.create_error(cause, remedy) from error

    def record_answer_shape(self, answers: np.ndarray) -> None:
        """Makes later batches conform to `answers`, which came from a cache."""
        try:
            self._normalizer.record_shape(answers)
        except AnswerError as error:
            raise self.create_error(*error.args) from None

    def discard_new_cache(self) -> None:
        """Tells an oracle with a query cache that validation has rejected the victim."""

    def require_probabilities(self, scores: np.ndarray) -> None:
        """Raises `VictimError` unless each row of `scores` is a probability distribution."""
        if not are_probabilities(scores):
            raise self.create_error(
                "returned rows that are not probabilities (logits?)",
                "apply a softmax, or return labels",
            )

    def create_error(self, cause: str, remedy: str) -> VictimError:
        """Returns an error that names the victim, for answers that cannot be used."""
        return VictimError(f"The victim {self.name} {cause}; {remedy}.")


def select_inputs(inputs: Inputs, indices: np.ndarray) -> Inputs:
    """Returns the entries of a list or an array at `indices`."""
    if isinstance(inputs, np.ndarray):
        return inputs[indices]
    return [inputs[index] for index in indices.tolist()]


def get_declared_class_names(function: object) -> tuple[str, ...] | None:
    """Returns the `classes_` attribute of `function`, or of the estimator that it is bound to."""
    classes = getattr(getattr(function, "__self__", function), "classes_", None)
    if classes is None or not all(map(np.isscalar, classes)):  # a list of arrays if multi-output
        return None
    values = np.asarray(classes)
    if values.dtype.kind == "f" and not np.any(values % 1):
        values = values.astype(np.int64)
    return tuple(map(str, values.tolist()))


def format_exception(error: BaseException) -> str:
    """Returns the type and message of `error` on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}".rstrip(".: ")


def _describe_batch(batch: Inputs) -> str:
    if isinstance(batch, np.ndarray):
        return f"a {batch.dtype} array of shape {batch.shape}"
    return f"a list of {len(batch)} strings"
