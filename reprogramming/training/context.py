"""What every query strategy works with: the victim, the task, the settings and the train loop."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from offlabel_core.training.algorithm import Info, Step
from offlabel_core.training.loop import Loop
from offlabel_core.training.sweeps import Sweep
from offlabel_core.victims.budget import QueryBudget
from reprogramming.data.bucketing import BucketSampler, choose_bucket_count
from reprogramming.data.ragged import pad_rows, resize_rows
from reprogramming.data.task import Task
from reprogramming.data.vocabulary import RaggedTokens, Vocabulary
from reprogramming.programs.label_maps import LabelMap
from reprogramming.settings import ResolvedProgramSettings
from reprogramming.training.method import Method, get_defaults
from reprogramming.training.rewards import RewardFunction
from reprogramming.training.state import TrainerState, TrainState, decode_label_map
from reprogramming.training.train_step import Batch, StepConfig, train_step
from reprogramming.victims.base import Victim
from reprogramming.victims.client import QueryResults, VictimClient, truncate_rows


class LoopState(NamedTuple):
    """The state of the loop that `TrainingContext.build_train_loop` returns."""

    train_state: TrainState
    reward_fn: RewardFunction | None = None  # each run's own, if `SharedData` has none


class SharedData(NamedTuple):
    """The arrays that the train loop keeps on the devices, for all runs."""

    rows: RaggedTokens
    labels: np.ndarray
    total_steps: np.int32
    reward_fn: RewardFunction | None


@dataclasses.dataclass(frozen=True, eq=False)
class TrainingContext:
    """The inputs of one run, or of one sweep, and what is derived from them."""

    victim: Victim
    task: Task
    sweep: Sweep[ResolvedProgramSettings]
    method: Method
    mesh: Mesh
    budget: QueryBudget

    @property
    def settings(self) -> ResolvedProgramSettings:
        """The settings of the first run."""
        return self.sweep.first

    @functools.cached_property
    def output_vocabulary_size(self) -> int:
        """The number of the victim's tokens that the program can write."""
        return get_output_vocabulary_size(self.settings, self.victim.vocabulary)

    @functools.cached_property
    def client(self) -> VictimClient:
        """The way to query the victim from the host."""
        return VictimClient(
            self.victim, self.budget, self.output_vocabulary_size, self.settings.use_scores
        )

    @functools.cached_property
    def rows(self) -> RaggedTokens:
        """The training texts."""
        return resize_rows(self.task.train.rows, self.settings.fixed_length)

    @functools.cached_property
    def sampler(self) -> BucketSampler:
        """The sampler of training batches."""
        lengths, batch_size = self.rows.lengths, self.settings.batch_size
        default_steps = get_defaults(self.method, self.task, batch_size)["steps"]
        bucket_count = choose_bucket_count(
            lengths.mean() * batch_size, self.settings.steps, default_steps
        )
        return BucketSampler(lengths, batch_size, bucket_count)

    @functools.cached_property
    def token_class_counts(self) -> np.ndarray:
        """[ids, classes]: the occurrences of each id in each class's training texts."""
        shape = self.task.vocabulary.size, len(self.task.class_names)
        token_labels = np.repeat(self.task.train.labels, self.rows.lengths)
        counts = np.bincount(self.rows.ids * shape[1] + token_labels, minlength=np.prod(shape))
        return counts.reshape(shape).astype(np.float32)

    def get_label_map(self, state: TrainerState) -> LabelMap:
        """Returns the label map that `state` holds."""
        return decode_label_map(state.label_map, self.task.class_names)

    def translate_answers(
        self, rows: RaggedTokens, answers: np.ndarray, label_map: LabelMap
    ) -> QueryResults:
        """Returns the answered `rows` with their answers, one-hot unless `use_scores` is set."""
        translated = label_map.translate_outputs(answers, self.settings.use_scores)
        return QueryResults(truncate_rows(rows, len(answers)), translated)

    def build_step_config(self, settings: ResolvedProgramSettings) -> StepConfig:
        """Returns the constants of `train_step` for one run, whose `settings` may be traced."""
        return StepConfig(self.method.estimator(settings), settings, self.token_class_counts)

    def build_shared_data(
        self, total_steps: int, reward_fn: RewardFunction | None = None
    ) -> SharedData:
        """Returns the argument of the train loop's `set_shared_data`."""
        return SharedData(self.rows, self.task.train.labels, np.int32(total_steps), reward_fn)

    def build_train_loop(self, reward_fn: RewardFunction | None = None) -> Loop:
        """Returns the compiled loop of `train_step` over a `LoopState`.

        It can start compiling at once. Before it runs, `set_shared_data` must give it the total
        number of steps.

        Args:
          reward_fn: has the structure and shapes of the reward function that all runs share. None
            means that each run's is in its `LoopState`.
        """
        bucket_lengths = self.sampler.bucket_lengths

        def build_steps(settings: ResolvedProgramSettings, data: SharedData) -> list[Step]:
            def run_step(
                bucket_length: int, key: jax.Array, state: LoopState, indices: jax.Array
            ) -> tuple[LoopState, Info]:
                batch = Batch(*pad_rows(data.rows, indices, bucket_length), data.labels[indices])
                reward_fn = data.reward_fn or state.reward_fn
                assert reward_fn is not None
                config = self.build_step_config(settings)
                train_state, metrics = train_step(
                    config, key, state.train_state, batch, data.total_steps, reward_fn
                )
                return state._replace(train_state=train_state), metrics._asdict()

            return [functools.partial(run_step, length) for length in bucket_lengths]

        shared_data = self.build_shared_data(total_steps=1, reward_fn=reward_fn)
        return Loop(build_steps, self.sweep, shared_data, 1, self.mesh, len(bucket_lengths))


def get_output_vocabulary_size(settings: ResolvedProgramSettings, vocabulary: Vocabulary) -> int:
    """Returns how many of the victim's `vocabulary` tokens a program can write."""
    return min(len(vocabulary.tokens), settings.max_tokens)
