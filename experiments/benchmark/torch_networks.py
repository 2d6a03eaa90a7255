"""The paper's text classifiers in PyTorch, holding the weights of one of ours."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


def create_parameter(array: Any) -> nn.Parameter:
    """Returns a trainable copy of a NumPy or JAX array."""
    return nn.Parameter(torch.from_numpy(np.array(array, order="C")))


def make_token_mask(lengths: Tensor, width: int) -> Tensor:
    """Returns [batch, width], which is false on padding."""
    return torch.arange(width, device=lengths.device) < lengths[:, None]


def pad_for_taps(taps: int, values: Tensor) -> Tensor:
    """Pads the length axis of [batch, length, ...] with zeros, to centre windows of `taps`."""
    return functional.pad(values, (0, 0) * (values.ndim - 2) + ((taps - 1) // 2, taps // 2))


class Recurrent(nn.Module):
    """One `nn.LSTM` a direction, on padded rows (the fused kernel) or on packed ones."""

    def __init__(self, params: Mapping[str, Any], implementation: str) -> None:
        super().__init__()
        self.implementation, size = implementation, params["weights"].shape[1]
        self.directions = nn.ModuleList()
        for weights, recurrent, bias in zip(
            params["weights"], params["recurrent"], params["bias"], strict=True
        ):
            lstm = nn.LSTM(size, size, batch_first=True)
            lstm.weight_ih_l0, lstm.weight_hh_l0 = (
                create_parameter(weights.T),
                create_parameter(recurrent.T),
            )
            lstm.bias_ih_l0, lstm.bias_hh_l0 = create_parameter(bias), create_parameter(0 * bias)
            lstm.bias_hh_l0.requires_grad_(False)  # ours has one bias
            self.directions.append(lstm)

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        last_indices = lengths[:, None] - 1
        outputs = []
        for is_backward, lstm in enumerate(self.directions):
            if is_backward:  # reversing each row keeps its padding at the end
                reversed_indices = last_indices - torch.arange(
                    vectors.shape[1], device=vectors.device
                )
                vectors = vectors.gather(
                    1, reversed_indices.clamp(min=0)[..., None].expand_as(vectors)
                )
            if self.implementation == "packed":
                sequence = nn.utils.rnn.pack_padded_sequence(
                    vectors, lengths.cpu(), batch_first=True, enforce_sorted=False
                )
                outputs.append(lstm(sequence)[1][0][0])
            else:
                # On a GPU, the gradient of `gather` needs no sort, unlike that of indexing.
                indices = last_indices[..., None].expand(-1, 1, vectors.shape[2])
                outputs.append(lstm(vectors)[0].gather(1, indices).squeeze(1))
        return torch.cat(outputs, dim=-1)


class Convolutional(nn.Module):
    """Kim's filters, by the convolution kernel of `nn.Conv1d` or as patches times a matrix."""

    def __init__(self, params: Mapping[str, Any], implementation: str) -> None:
        super().__init__()
        self.implementation = implementation
        filters = np.split(params["weights"], [3, 7])
        self.filters = nn.ParameterList(
            create_parameter(kernel.T if implementation == "conv1d" else kernel)
            for kernel in filters
        )
        self.bias = create_parameter(params["bias"])

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        width = vectors.shape[1]
        mask = make_token_mask(lengths, width)
        vectors, penalty = vectors * mask[..., None], torch.where(mask, 0, -1e30)
        pooled = []
        for taps, kernel in enumerate(self.filters, 3):
            padded = pad_for_taps(taps, vectors)
            if self.implementation == "conv1d":
                responses = functional.conv1d(padded.mT, kernel) + penalty[:, None]
                pooled.append(responses.max(dim=2).values)
            else:
                patches = torch.cat([padded[:, tap : tap + width] for tap in range(taps)], dim=-1)
                responses = patches @ kernel.flatten(0, 1) + penalty[..., None]
                pooled.append(responses.max(dim=1).values)
        return (torch.cat(pooled, dim=-1) + self.bias).relu()


class Classifier(nn.Module):
    """Computes logits for ids [batch, length] or for weights [batch, length, vocabulary]."""

    def __init__(
        self, params: Mapping[str, Any], implementation: str, sparse: bool = False
    ) -> None:
        super().__init__()
        self.embedding, self.sparse = create_parameter(params["embedding"]), sparse
        self.encoder = (Recurrent if "recurrent" in params else Convolutional)(
            params, implementation
        )
        self.head = create_parameter(params["head"]["kernel"])
        self.bias = create_parameter(params["head"]["bias"])

    def forward(self, tokens: Tensor, lengths: Tensor, dropout: float = 0.0) -> Tensor:
        if tokens.is_floating_point():
            vectors = tokens @ self.embedding
        else:
            vectors = functional.embedding(tokens, self.embedding, sparse=self.sparse)
        features = functional.dropout(self.encoder(vectors, lengths), dropout)
        return features @ self.head + self.bias
