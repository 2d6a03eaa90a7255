"""The reference text classifiers: training, inference and storage."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh

from offlabel_core.errors import require
from offlabel_core.io import artefacts
from offlabel_core.training import compilation, devices
from offlabel_core.training.algorithm import Algorithm, Info, Step
from offlabel_core.training.loop import Loop, get_last_state, iterate_chunks
from offlabel_core.training.restoring import NamedArrays, restore_state
from offlabel_core.training.supervised import FitState, build_supervised_algorithm
from offlabel_core.training.sweeps import Sweep
from reprogramming.accuracy import compute_accuracy
from reprogramming.data.bucketing import BucketSampler, choose_bucket_count, choose_chunk_steps
from reprogramming.data.options import MAX_TEXT_LENGTH
from reprogramming.data.ragged import pad_rows
from reprogramming.data.task import Split, Task
from reprogramming.data.vocabulary import FIRST_TOKEN, UNKNOWN, RaggedTokens, Vocabulary
from reprogramming.models.networks import NETWORKS, FrozenClassifier, Network, Params
from reprogramming.settings import ClassifierSettings
from reprogramming.victims.jax_victim import JaxVictim, compute_logits

VALIDATION_COUNT = 8
_MAX_ACTIVATIONS = 2**28
_MAX_GRADIENT_NORM = 1.0
_WARMUP_SLOPE = 20.0
_DEFAULT_EPOCHS = 8
_DEFAULT_STEP_RANGE = 300, 6000
_DEFAULT_MAX_TOKENS = 8e6


@dataclasses.dataclass(frozen=True, eq=False)
class Classifier:
    """A text classifier: a network's parameters, with its vocabulary and class names."""

    settings: ClassifierSettings
    vocabulary: Vocabulary
    class_names: tuple[str, ...]
    params: Params

    @property
    def network(self) -> Network:
        """The Flax module that `params` belongs to."""
        return _create_network(self.settings, self.vocabulary, self.class_names)

    def compute_logits(self, rows: RaggedTokens) -> np.ndarray:
        """Returns the logits [n, classes] of rows that `vocabulary` encoded."""
        return compute_logits(_freeze_network(self.network, self.params, 0, None, False), rows)

    def predict(self, texts: Sequence[str]) -> list[str]:
        """Returns the predicted class name of each text's first `MAX_TEXT_LENGTH` tokens."""
        require(not isinstance(texts, str), "Pass a list of texts, not one string.")
        if not len(texts):
            return []
        rows = self.vocabulary.encode(texts, MAX_TEXT_LENGTH)
        return [self.class_names[index] for index in self.compute_logits(rows).argmax(-1)]

    def accuracy(self, split: Split) -> float:
        """Returns the accuracy of `predict` on `split`.

        Raises:
          InputError: if `split` has other classes than the classifier.
        """
        return compute_accuracy(self.predict, self.class_names, split)

    def compute_encoded_accuracy(self, rows: RaggedTokens, labels: np.ndarray) -> float:
        """Returns the accuracy on rows that `vocabulary` encoded, without tokenising again."""
        return float(np.mean(self.compute_logits(rows).argmax(-1) == labels))

    def as_victim(self) -> JaxVictim:
        """Returns the classifier as a victim that offers gradients."""

        def create_logits_fn(token_count: int, is_soft: bool, precision: str) -> FrozenClassifier:
            network, stop_id = self.network.clone(precision=precision), FIRST_TOKEN + token_count
            return _freeze_network(network, self.params, FIRST_TOKEN, stop_id, is_soft)

        return JaxVictim(create_logits_fn, self.vocabulary, self.class_names)

    def save(self, path: Path | str) -> None:
        """Writes the classifier to a safetensors file."""
        metadata = {
            "settings": dataclasses.asdict(self.settings),
            "vocabulary": self.vocabulary.to_json(),
            "class_names": self.class_names,
        }
        artefacts.save_artefact(path, "text classifier", self.params, metadata)

    @classmethod
    def load(cls, path: Path | str) -> "Classifier":
        """Reads a classifier that `save` wrote.

        Raises:
          InputError: if the file is missing, is damaged or holds another kind of artefact.
        """
        params, metadata = artefacts.load_artefact(path, "text classifier")
        vocabulary = Vocabulary.from_json(metadata["vocabulary"])
        settings = ClassifierSettings(**metadata["settings"])
        return cls(settings, vocabulary, tuple(metadata["class_names"]), params)


class ClassifierState(NamedTuple):
    """The state of classifier training, as a pytree of arrays."""

    fit_state: FitState  # the parameters, the optimizer state and the step
    best_params: Params  # the latest parameters with the highest validation accuracy
    best_accuracy: np.ndarray  # 0 before the first validation


class _SharedData(NamedTuple):
    """The arrays that stay on the devices during training."""

    labels: np.ndarray
    rows: RaggedTokens
    total_steps: np.int32


class ClassifierTrainer:
    """Trains a classifier on a task with Adam, and keeps the best parameters on validation data.

    Args:
      task: the training and validation data.
      settings: the architecture and the hyperparameters.
      mesh: the devices that share each batch; by default, chosen for the batch size.

    Raises:
      InputError: if the activations of one batch exceed the memory limit.
    """

    def __init__(self, task: Task, settings: ClassifierSettings, mesh: Mesh | None = None) -> None:
        self.task, self.settings, self.sweep = task, settings, Sweep(settings)
        lengths, batch_size = task.train.rows.lengths, settings.batch_size
        require(
            batch_size * task.max_length * settings.size <= _MAX_ACTIVATIONS,
            f"A batch of {batch_size:,} texts of {task.max_length:,} tokens is too large for a "
            f"classifier of size {settings.size}; lower `victim_batch_size` or `max_text_length`.",
        )
        tokens_per_step = lengths.mean() * batch_size
        default_steps = _choose_default_steps(len(lengths) / batch_size, tokens_per_step)
        self.total_steps = default_steps if settings.steps is None else settings.steps
        bucket_count = choose_bucket_count(tokens_per_step, self.total_steps, default_steps)
        self.sampler = BucketSampler(lengths, batch_size, bucket_count)
        self._network = _create_network(settings, task.vocabulary, task.class_names)
        self._validation_interval = max(math.ceil(self.total_steps / VALIDATION_COUNT), 1)
        self._init_fit_state = self.sweep.compile(self._create_fit_state)
        self.loop = Loop(
            self._build_train_steps,
            self.sweep,
            _SharedData(task.train.labels, task.train.rows, np.int32(max(self.total_steps, 1))),
            choose_chunk_steps(self._validation_interval, tokens_per_step),
            mesh or devices.select_mesh(1, batch_size),
            variant_count=len(self.sampler.bucket_lengths),
        )

    def init(self) -> ClassifierState:
        """Returns the state before the first step."""
        fit_state = self._init_fit_state(None)
        return ClassifierState(fit_state, fit_state.params, np.array(0.0))

    def train(
        self, saved: ClassifierState | NamedArrays | None = None
    ) -> Iterator[tuple[ClassifierState, Info]]:
        """Yields the starting state, and then the state and metrics after each compiled chunk.

        Args:
          saved: a state or checkpoint to continue from.
        """
        if self.total_steps:
            first_schedule = self.sampler.build_schedule(self.sweep, 0, 1)
            self.loop.compile(self._init_fit_state.compile(None), first_schedule)
        state = restore_state(self.init(), saved)
        yield state, {}
        for interval_start, interval_stop in iterate_chunks(
            int(state.fit_state.step), self.total_steps, self._validation_interval
        ):
            for start, stop in iterate_chunks(interval_start, interval_stop, self.loop.chunk_steps):
                schedule = self.sampler.build_schedule(self.sweep, start, stop)
                fit_state, info = self.loop.run(state.fit_state, start, stop, schedule)
                state = state._replace(fit_state=fit_state)
                if stop == interval_stop:
                    accuracy = self._compute_validation_accuracy(fit_state.params)
                    info["validation_accuracy"] = accuracy
                    if accuracy >= state.best_accuracy:
                        state = ClassifierState(fit_state, fit_state.params, np.array(accuracy))
                yield state, info

    def get_best_classifier(self, state: ClassifierState) -> Classifier:
        """Returns the classifier with the highest validation accuracy up to `state`."""
        return self._create_classifier(state.best_params)

    def _create_classifier(self, params: Params) -> Classifier:
        return Classifier(self.settings, self.task.vocabulary, self.task.class_names, params)

    def _compute_validation_accuracy(self, params: Params) -> float:
        split = self.task.validation
        return self._create_classifier(params).compute_encoded_accuracy(split.rows, split.labels)

    def _create_fit_state(self, settings: ClassifierSettings, _: None) -> FitState:
        ids, lengths = jnp.zeros((1, 1), int), jnp.ones(1, int)
        variables = self._network.init(jax.random.key(settings.seed), ids, lengths)
        return self._build_algorithm(settings, total_steps=1).init(variables["params"])

    def _build_algorithm(
        self, settings: ClassifierSettings, total_steps: chex.Numeric
    ) -> Algorithm:
        """Returns the training algorithm. The sweepable fields of `settings` are traced."""

        def compute_training_logits(
            params: Params, key: jax.Array, inputs: tuple[jax.Array, jax.Array]
        ) -> jax.Array:
            ids, lengths = inputs
            word_key, feature_key = jax.random.split(key)
            if self.task.vocabulary.tokeniser.level == "word":
                is_dropped = jax.random.bernoulli(word_key, settings.dropout / 2, ids.shape)
                ids = jnp.where(is_dropped, UNKNOWN, ids)
            return self._network.bind({"params": params})(ids, lengths, feature_key)

        def compute_learning_rate(step: chex.Numeric) -> jax.Array:
            return settings.learning_rate * compute_learning_rate_scale((step + 0.5) / total_steps)

        optimizer = optax.chain(
            optax.clip_by_global_norm(_MAX_GRADIENT_NORM), optax.adam(compute_learning_rate)
        )
        return build_supervised_algorithm(compute_training_logits, optimizer)

    def _build_train_steps(self, settings: ClassifierSettings, data: _SharedData) -> list[Step]:
        """Returns one step function for each bucket length."""
        algorithm = self._build_algorithm(settings, data.total_steps)

        def train_step(
            padded_length: int, key: jax.Array, state: FitState, indices: jax.Array
        ) -> tuple[FitState, Info]:
            batch = pad_rows(data.rows, indices, padded_length), data.labels[indices]
            return algorithm.step(key, state, batch)

        return [functools.partial(train_step, length) for length in self.sampler.bucket_lengths]


def fit_classifier(task: Task, settings: ClassifierSettings = ClassifierSettings()) -> Classifier:
    """Trains a classifier on `task`, and returns the one with the best validation accuracy."""
    trainer = ClassifierTrainer(task, settings)
    return trainer.get_best_classifier(get_last_state(trainer.train()))


def compute_learning_rate_scale(progress: chex.Numeric) -> jax.Array:
    """Returns the learning rate's factor at `progress` in [0, 1]: linear warm-up, linear decay."""
    warmup = optax.linear_schedule(0.0, _WARMUP_SLOPE, transition_steps=1)
    decay = optax.linear_schedule(1.0, 0.0, transition_steps=1)
    return jnp.minimum(warmup(progress), decay(progress))


def _choose_default_steps(steps_per_epoch: float, tokens_per_step: float) -> int:
    """Returns the steps of the default epochs. The token limit always allows one epoch."""
    steps = np.clip(_DEFAULT_EPOCHS * steps_per_epoch, *_DEFAULT_STEP_RANGE)
    return int(min(steps, max(_DEFAULT_MAX_TOKENS / tokens_per_step, steps_per_epoch)))


def _create_network(
    settings: ClassifierSettings, vocabulary: Vocabulary, class_names: Sequence[str]
) -> Network:
    return NETWORKS[settings.architecture](
        vocabulary.size, len(class_names), settings.size, settings.precision, settings.dropout
    )


@functools.partial(compilation.jit, static_argnums=(0, 2, 3, 4))
def _freeze_network(
    network: Network, params: Params, start_id: int, stop_id: int | None, is_soft: bool
) -> FrozenClassifier:
    return FrozenClassifier.from_network(network, params, slice(start_id, stop_id), is_soft)
