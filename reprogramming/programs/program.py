"""A trained adversarial program: inference, evaluation and storage."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import jax
import numpy as np

from offlabel_core.errors import require
from offlabel_core.io import artefacts
from offlabel_core.training import compilation
from reprogramming import kernel as kernels
from reprogramming.accuracy import compute_accuracy
from reprogramming.data.options import MAX_TEXT_LENGTH
from reprogramming.data.ragged import resize_rows
from reprogramming.data.task import Split
from reprogramming.data.vocabulary import PAD, RaggedTokens, Vocabulary
from reprogramming.kernel import Kernel
from reprogramming.programs.label_maps import LabelMap
from reprogramming.victims.base import Victim, decode_rows

_BLOCK_LENGTH = 4096


def rewrite_rows(
    kernel: Kernel,
    rows: RaggedTokens,
    rewrite_block: Callable[[Kernel, np.ndarray], jax.Array] = compilation.jit(kernels.rewrite),
) -> RaggedTokens:
    """Applies `kernel` to ragged rows, in time linear in the number of tokens.

    The rows are joined into one sequence, separated by enough padding that no context spans two of
    them. That sequence is processed in blocks of one length, so there is one shape to compile.

    Args:
      kernel: the program's parameters.
      rows: packed rows of the task's token ids.
      rewrite_block: `(kernel, ids [length]) -> output tokens [length]`; by default, the arg max
        of equation 2.

    Returns:
      The output tokens, in rows of the same lengths.
    """
    margin = kernel.weights.shape[1] // 2
    row_indices = np.repeat(np.arange(len(rows.lengths)), rows.lengths)
    positions = np.arange(len(rows.ids)) + margin * row_indices
    sequence_length = int(positions[-1]) + 1 if len(positions) else 1
    padded_length = math.ceil(sequence_length / _BLOCK_LENGTH) * _BLOCK_LENGTH
    sequence = np.full(padded_length + 2 * margin, PAD, np.int32)
    sequence[positions + margin] = rows.ids
    kernel = jax.device_put(kernel)
    blocks = [
        rewrite_block(kernel, sequence[start : start + _BLOCK_LENGTH + 2 * margin])
        for start in range(0, padded_length, _BLOCK_LENGTH)
    ]
    output_ids = np.concatenate([np.asarray(block)[margin:][:_BLOCK_LENGTH] for block in blocks])
    return rows._replace(ids=output_ids[positions])


@dataclasses.dataclass(frozen=True, eq=False)
class Program:
    """Rewrites a task's texts so that the victim's label, through `label_map`, is their class.

    Attributes:
      kernel: the parameters of equation 2.
      vocabulary: the vocabulary of the task's texts.
      output_vocabulary: the victim's tokens that the program can output.
      label_map: the task's class for each of the victim's labels.
      fixed_length: if set, every text is padded or truncated to this number of tokens.
    """

    kernel: Kernel
    vocabulary: Vocabulary
    output_vocabulary: Vocabulary
    label_map: LabelMap
    fixed_length: int | None = None

    def rewrite(self, texts: Iterable[str]) -> list[str]:
        """Returns the text to send to the victim for each of `texts`."""
        return decode_rows(self._rewrite_to_rows(texts), self.output_vocabulary)

    def predict(self, victim: Victim, texts: Sequence[str]) -> list[str | None]:
        """Classifies `texts` by rewriting them and querying `victim`.

        Only the first `MAX_TEXT_LENGTH` tokens of a text are used.

        Returns:
          Each text's class name, or None where the victim's label maps to no class.

        Raises:
          InputError: if the victim's vocabulary does not start with `output_vocabulary`.
        """
        output_tokens = self.output_vocabulary.tokens
        require(
            victim.vocabulary.tokens[: len(output_tokens)] == output_tokens,
            f"The victim's vocabulary does not start with the program's {len(output_tokens):,} "
            "output tokens; pass the victim that the program was trained for, or a "
            "FunctionVictim with the program's output_vocabulary.",
        )
        if not len(texts):
            return []
        outputs = victim.query(self._rewrite_to_rows(texts, MAX_TEXT_LENGTH), len(output_tokens))
        class_names = [*self.label_map.task_classes, None]
        class_indices = self.label_map.translate_outputs(outputs).argmax(-1)
        return [class_names[index] for index in class_indices]

    def accuracy(self, victim: Victim, split: Split) -> float:
        """Returns the accuracy of `predict` on a split of the program's task.

        Raises:
          InputError: if `split` has other classes than the program's task.
        """
        predict = functools.partial(self.predict, victim)
        return compute_accuracy(predict, self.label_map.task_classes, split)

    def save(self, path: Path | str) -> None:
        """Writes the program to a safetensors file."""
        metadata = {
            "vocabulary": self.vocabulary.to_json(),
            "output_vocabulary": self.output_vocabulary.to_json(),
            "label_map": self.label_map.to_json(),
            "fixed_length": self.fixed_length,
        }
        artefacts.save_artefact(path, "program", self.kernel._asdict(), metadata)

    @classmethod
    def load(cls, path: Path | str) -> "Program":
        """Reads a program that `save` wrote.

        Raises:
          InputError: if the file is missing, is damaged or holds another kind of artefact.
        """
        arrays, metadata = artefacts.load_artefact(path, "program")
        return cls(
            Kernel(**arrays),
            Vocabulary.from_json(metadata["vocabulary"]),
            Vocabulary.from_json(metadata["output_vocabulary"]),
            LabelMap.from_json(metadata["label_map"]),
            metadata["fixed_length"],
        )

    @functools.cached_property
    def _device_kernel(self) -> Kernel:
        return jax.device_put(self.kernel)

    def _rewrite_to_rows(self, texts: Iterable[str], max_length: int | None = None) -> RaggedTokens:
        require(not isinstance(texts, str), "Pass a list of texts, not one string.")
        rows = resize_rows(self.vocabulary.encode(texts, max_length), self.fixed_length)
        return rewrite_rows(self._device_kernel, rows)
