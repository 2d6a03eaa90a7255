"""PyTorch baselines for text: training a program, training a victim, and applying a program."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from experiments.benchmark import torch_graphs
from experiments.benchmark.torch_networks import (
    Classifier,
    create_parameter,
    make_token_mask,
    pad_for_taps,
)
from experiments.benchmark.workload import ChunkFn, get_torch_device
from reprogramming.data.ragged import pad_rows, unpad_rows
from reprogramming.data.task import Split, Task
from reprogramming.data.vocabulary import FIRST_TOKEN
from reprogramming.kernel import Kernel, create_zero_kernel
from reprogramming.models import classifiers
from reprogramming.programs.program import Program
from reprogramming.settings import ResolvedProgramSettings
from reprogramming.victims.base import decode_rows

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]  # of ids, lengths and labels

# Tokens in a chunk on a GPU: some tens of milliseconds, so the final synchronisation is negligible.
_EAGER_CUDA_TOKENS = 16_000
_GRAPHED_TOKENS = 160_000


class BagKernel(nn.Module):
    """Equation 2 as an embedding bag."""

    def __init__(self, kernel: Kernel, sparse: bool = False) -> None:
        super().__init__()
        _, self.taps, outputs = kernel.weights.shape
        self.weights = create_parameter(kernel.weights.reshape(-1, outputs))
        self.bias = create_parameter(kernel.bias)
        self.sparse = sparse

    def forward(self, ids: Tensor) -> Tensor:
        offsets = torch.arange(self.taps - 1, -1, -1, device=ids.device)
        bags = self.taps * pad_for_taps(self.taps, ids).unfold(1, self.taps, 1) + offsets
        sums = functional.embedding_bag(
            bags.flatten(0, 1), self.weights, mode="sum", sparse=self.sparse
        )
        return sums.unflatten(0, ids.shape) + self.bias

    @staticmethod
    def sample_relaxed(logits: Tensor, temperature: float) -> Tensor:
        """Four times as fast on a CPU as `gumbel_softmax`, whose exponential sampler is slow."""
        noise = torch.rand_like(logits).clamp_(min=1e-20).log_().neg_().log_()
        return ((logits - noise) / temperature).softmax(-1)

    @staticmethod
    def sample(probabilities: Tensor) -> Tensor:
        """Over ten times as fast on a CPU as `multinomial`, which draws a number for each token."""
        totals = probabilities.cumsum(-1)
        return torch.searchsorted(totals, totals[..., -1:] * torch.rand_like(totals[..., :1]))[
            ..., 0
        ]


class OneHotKernel(nn.Module):
    """Equation 2 as published: a convolution over one-hot vectors, with the stock samplers."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self.weights = create_parameter(np.asarray(kernel.weights)[:, ::-1].transpose(2, 0, 1))
        self.bias = create_parameter(kernel.bias)

    def forward(self, ids: Tensor) -> Tensor:
        _, inputs, taps = self.weights.shape
        padded = pad_for_taps(taps, ids)[:, None]
        one_hot = self.weights.new_zeros(len(ids), inputs, padded.shape[-1]).scatter_(1, padded, 1)
        return functional.conv1d(one_hot, self.weights, self.bias).mT

    @staticmethod
    def sample_relaxed(logits: Tensor, temperature: float) -> Tensor:
        return functional.gumbel_softmax(logits, temperature)

    @staticmethod
    def sample(probabilities: Tensor) -> Tensor:
        return torch.distributions.Categorical(probabilities, validate_args=False).sample()


class Reprogrammer(nn.Module):
    """A kernel before a frozen victim. Task class `c` is the victim's class `label_map[c]`."""

    label_map: Tensor

    def __init__(
        self,
        kernel: BagKernel | OneHotKernel,
        victim: Mapping[str, Any],
        implementation: str,
        label_map: Sequence[int],
    ) -> None:
        super().__init__()
        self.kernel = kernel
        output_embedding = victim["embedding"][FIRST_TOKEN : FIRST_TOKEN + len(kernel.bias)]
        self.victim = Classifier(
            {**victim, "embedding": output_embedding}, implementation
        ).requires_grad_(False)
        self.register_buffer("label_map", torch.tensor(list(label_map)))

    def gumbel(
        self, ids: Tensor, lengths: Tensor, labels: Tensor, temperature: float = 1.0
    ) -> Tensor:
        scores = self.victim(self.kernel.sample_relaxed(self.kernel(ids), temperature), lengths)
        return functional.cross_entropy(scores, self.label_map[labels])

    def reinforce(self, ids: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        log_probabilities = self.kernel(ids).log_softmax(-1)
        with torch.no_grad():
            tokens = self.kernel.sample(log_probabilities.exp())
            is_correct = self.victim(tokens, lengths).argmax(-1) == self.label_map[labels]
        token_log_probabilities = log_probabilities.gather(-1, tokens[..., None])[..., 0]
        return -(
            (2 * is_correct - 1)
            * (token_log_probabilities * make_token_mask(lengths, ids.shape[1])).sum(-1)
        ).mean()


def build_program_training(
    victim: classifiers.Classifier,
    task: Task,
    settings: ResolvedProgramSettings,
    batches: np.ndarray,
    implementation: str,
    sparse: bool = False,
    compiled: bool = False,
    graphed: bool = False,
    width: int | None = None,
) -> ChunkFn:
    """Returns a chunk of program training; with a `width`, on one-hot rows of that length."""
    start = create_zero_kernel(task.vocabulary.size, settings.context, settings.max_tokens)
    kernel = OneHotKernel(start) if width else BagKernel(start, sparse)
    model = Reprogrammer(kernel, victim.params, implementation, range(len(task.class_names)))
    loss = getattr(model, settings.estimator)
    table = kernel.weights if sparse else None
    return _build_training_chunk(model, loss, table, task.train, batches, compiled, graphed, width)


def build_victim_training(
    victim: classifiers.Classifier,
    task: Task,
    batches: np.ndarray,
    implementation: str,
    sparse: bool = False,
    compiled: bool = False,
    graphed: bool = False,
) -> ChunkFn:
    """Returns a chunk of victim training, without our gradient clipping and word dropout."""
    model = Classifier(victim.params, implementation, sparse)

    def compute_loss(ids: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(model(ids, lengths, victim.settings.dropout), labels)

    table = model.embedding if sparse else None
    return _build_training_chunk(model, compute_loss, table, task.train, batches, compiled, graphed)


def build_rewriting(program: Program, texts: Sequence[str], batch_size: int) -> ChunkFn:
    """Returns a chunk that rewrites `texts` in padded batches, tokenised by our own code."""
    device = get_torch_device()
    kernel = BagKernel(program.kernel).to(device)

    @torch.inference_mode()
    def run_chunk() -> int:
        rows, rewritten = program.vocabulary.encode(texts), []
        for batch in np.array_split(np.arange(len(texts)), -(-len(texts) // batch_size)):
            ids, lengths = pad_rows(rows, batch, rows.lengths[batch].max())
            tokens = kernel(torch.tensor(ids, device=device)).max(dim=-1).indices.cpu().numpy()
            rewritten += decode_rows(unpad_rows(tokens, lengths), program.output_vocabulary)
        return len(rewritten)

    return run_chunk


def put_batch_on_device(
    split: Split, rows: np.ndarray, fixed_width: int | None = None
) -> list[Tensor]:
    """Returns the ids, lengths and labels of `rows` on PyTorch's device."""
    ids, lengths = pad_rows(split.rows, rows, fixed_width or split.rows.lengths[rows].max())
    lengths = np.full_like(lengths, fixed_width) if fixed_width else lengths
    arrays = ids, lengths, split.labels[rows]
    return [torch.tensor(array, device=get_torch_device()).long() for array in arrays]


def _build_training_chunk(
    model: nn.Module,
    loss: Loss,
    sparse: Tensor | None,
    split: Split,
    batches: np.ndarray,
    compiled: bool,
    graphed: bool,
    fixed_width: int | None = None,
) -> ChunkFn:
    """Returns a chunk of one Adam step on each of `batches` [steps, batch] of row indices.

    On a GPU, a chunk makes several passes over `batches`.

    Args:
      sparse: the parameter whose gradient is sparse, if there is one.
      graphed: replay each step as a CUDA graph.
      fixed_width: rows are cut or padded to this, and the padding is read as text. Otherwise a
        batch is padded to its longest row.
    """
    device = get_torch_device()
    model.to(device)
    dense_parameters = [
        tensor for tensor in model.parameters() if tensor.requires_grad and tensor is not sparse
    ]
    optimizers: list[torch.optim.Optimizer] = [
        torch.optim.Adam(dense_parameters, fused=True, capturable=graphed)
    ]
    if sparse is not None:
        optimizers.append(torch.optim.SparseAdam([sparse]))
    if compiled:
        loss = torch.compile(loss, dynamic=True)

    def train_step(ids: Tensor, lengths: Tensor, labels: Tensor) -> None:
        loss(ids, lengths, labels).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()

    device_batches = [put_batch_on_device(split, rows, fixed_width) for rows in batches]
    if graphed:
        step_fns = _capture_train_steps(train_step, device_batches)
    else:
        step_fns = [functools.partial(train_step, *batch) for batch in device_batches]
    pass_count = 1
    if device.type == "cuda":
        chunk_tokens = _GRAPHED_TOKENS if graphed else _EAGER_CUDA_TOKENS
        pass_count = math.ceil(chunk_tokens / sum(ids.numel() for ids, _, _ in device_batches))

    def run_chunk() -> int:
        for step_fn in step_fns * pass_count:
            step_fn()
        dense_parameters[0].detach().flatten()[0].item()  # waits for the device
        return batches.size * pass_count

    return run_chunk


def _capture_train_steps(
    train_step: Callable[[Tensor, Tensor, Tensor], None], batches: Sequence[Sequence[Tensor]]
) -> list[torch_graphs.StepFn]:
    """Captures one graph for each width, and returns a function that trains on each batch.

    A batch's ids, lengths and labels are concatenated, so one copy loads the graph's input buffer.
    """
    batch_size = len(batches[0][0])
    flat_batches = [torch.cat([ids.flatten(), lengths, labels]) for ids, lengths, labels in batches]
    input_buffers = {len(flat_batch): flat_batch.clone() for flat_batch in flat_batches}

    def train_on_buffer(input_buffer: Tensor) -> None:
        ids, lengths, labels = input_buffer.tensor_split([-2 * batch_size, -batch_size])
        train_step(ids.view(batch_size, -1), lengths, labels)

    replay_fns = torch_graphs.capture_graphs(
        [functools.partial(train_on_buffer, buffer) for buffer in input_buffers.values()]
    )
    replay_fn_by_size = dict(zip(input_buffers, replay_fns, strict=True))

    def replay_step(flat_batch: Tensor) -> None:
        input_buffers[len(flat_batch)].copy_(flat_batch)
        replay_fn_by_size[len(flat_batch)]()

    return [functools.partial(replay_step, flat_batch) for flat_batch in flat_batches]
