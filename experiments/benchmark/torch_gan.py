"""The paper's WGAN-GP in idiomatic PyTorch: the benchmark's baseline."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from experiments.benchmark import torch_graphs
from spectral_gan.networks.gan import STRIDED_LAYER_NAME, UPSAMPLING_LAYER_NAME
from spectral_gan.networks.layers import NEGATIVE_SLOPE, Params
from spectral_gan.settings import ResolvedGanSettings
from spectral_gan.wgan.train_step import ADAM_B2

NetworkFn = Callable[[Tensor], Tensor]


class Conv1D(nn.Module):
    """A convolution with `SAME` padding, initialised from a Flax layer's `params`.

    With `use_patches` it is a matrix product on [batch, length, channels]. Otherwise it is `conv1d`
    on [batch, channels, length].
    """

    def __init__(self, params: Params, stride: int, use_patches: bool) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.use_patches = len(params["kernel"]), stride, use_patches
        kernel_axes = (1, 0, 2) if use_patches else (2, 1, 0)
        self.kernel = _create_parameter(np.transpose(params["kernel"], kernel_axes))
        self.bias = _create_parameter(params["bias"])

    def forward(self, inputs: Tensor) -> Tensor:
        total_padding = self.kernel_size - self.stride
        padding = total_padding // 2, total_padding - total_padding // 2
        if self.use_patches:
            padded = functional.pad(inputs, (0, 0, *padding))
            patches = padded.unfold(1, self.kernel_size, self.stride)
            return functional.linear(patches.flatten(2), self.kernel.flatten(0, 1).T, self.bias)
        if self.stride == 1:
            return functional.conv1d(inputs, self.kernel, self.bias, padding=padding[0])
        return functional.conv1d(functional.pad(inputs, padding), self.kernel, self.bias, 2)


class _Network(nn.Module):
    """One dense layer and three convolutions, initialised from the Flax network's `variables`."""

    def __init__(self, variables: Params, layer_name: str, stride: int, use_patches: bool) -> None:
        super().__init__()
        params, self.use_patches = variables["params"], use_patches
        self.kernel = _create_parameter(params["Linear_0"]["kernel"])
        self.bias = _create_parameter(params["Linear_0"]["bias"][0])
        self.layers = nn.ModuleList(
            Conv1D(params[layer_name.format(index=index)], stride, use_patches)
            for index in range(3)
        )

    def convert_layout(self, hidden: Tensor) -> Tensor:
        """Converts between [batch, length, channels] and the convolutions' layout, either way."""
        return hidden if self.use_patches else hidden.transpose(1, 2)


class Generator(_Network):
    """The counterpart of `ConvolutionalGenerator`."""

    def __init__(self, variables: Params, use_patches: bool) -> None:
        super().__init__(variables, UPSAMPLING_LAYER_NAME, 1, use_patches)

    def forward(self, latents: Tensor) -> Tensor:
        hidden = torch.addmm(self.bias, latents, self.kernel).unflatten(1, (-1, 64))
        hidden = self.convert_layout(hidden)
        for layer in self.layers:
            hidden = functional.leaky_relu(hidden, NEGATIVE_SLOPE)
            hidden = layer(hidden.repeat_interleave(2, dim=1 if self.use_patches else 2))
        return hidden.flatten(1)


class Critic(_Network):
    """The counterpart of `ConvolutionalCritic`."""

    def __init__(self, variables: Params, use_patches: bool) -> None:
        super().__init__(variables, STRIDED_LAYER_NAME, 2, use_patches)

    def forward(self, spectra: Tensor) -> Tensor:
        hidden = self.convert_layout(spectra[..., None])
        for layer in self.layers:
            hidden = functional.leaky_relu(layer(hidden), NEGATIVE_SLOPE)
        return torch.addmm(self.bias, self.convert_layout(hidden).flatten(1), self.kernel)[:, 0]


def compute_critic_loss(
    critic: NetworkFn, real: Tensor, fake: Tensor, mix: Tensor, penalty_weight: float
) -> Tensor:
    """Returns the critic's loss on `real` and `fake` [batch, bands], interpolated by `mix`."""
    interpolated = torch.lerp(real, fake, mix[:, None])
    if torch.compiler.is_compiling():  # `torch.compile` cannot differentiate `autograd.grad`
        gradients = torch.func.grad(lambda spectra: critic(spectra).sum())(interpolated)
    else:
        interpolated.requires_grad_()
        total_score = critic(interpolated).sum()
        [gradients] = torch.autograd.grad(total_score, interpolated, create_graph=True)
    penalty = (gradients.norm(dim=1) - 1).clamp(min=0).square().mean()
    real_scores, fake_scores = critic(torch.cat([real, fake])).chunk(2)
    return penalty_weight * penalty - (real_scores - fake_scores).mean()


def compute_generator_loss(generator: NetworkFn, critic: NetworkFn, latents: Tensor) -> Tensor:
    """Returns the generator's loss on `latents` [batch, latent_size]."""
    return -critic(generator(latents)).mean()


def build_train_step(
    settings: ResolvedGanSettings,
    generator: Generator,
    critic: Critic,
    spectra: Tensor,
    weights: Tensor,
    use_compile: bool = False,
    use_cuda_graph: bool = False,
) -> torch_graphs.StepFn:
    """Returns a function that makes `critic_steps` critic updates and one generator update.

    Args:
      spectra: [n, bands] the training set.
      weights: [n] its sampling weights.
      use_compile: apply `torch.compile` to the generator and to both losses.
      use_cuda_graph: capture the step once, and replay it as a CUDA graph.
    """
    generate = torch.compile(generator) if use_compile else generator
    critic_loss_fn = torch.compile(compute_critic_loss) if use_compile else compute_critic_loss
    generator_loss_fn = (
        torch.compile(compute_generator_loss) if use_compile else compute_generator_loss
    )
    betas, device = (settings.momentum, ADAM_B2), spectra.device
    generator_optimizer, critic_optimizer = (
        torch.optim.Adam(
            network.parameters(),
            settings.learning_rate,
            betas,
            fused=True,
            capturable=use_cuda_graph,
        )
        for network in (generator, critic)
    )
    critic_steps, batch_size = settings.critic_steps, settings.batch_size
    latent_size, cumulative_weights = len(generator.kernel), weights.cumsum(0)

    def step() -> None:
        latents = torch.randn(critic_steps + 1, batch_size, latent_size, device=device)
        # Inverse transform sampling, since `multinomial` validates its weights on every call.
        quantiles = cumulative_weights[-1] * torch.rand(critic_steps, batch_size, device=device)
        reals = spectra[torch.searchsorted(cumulative_weights, quantiles)]
        mixes = torch.rand(critic_steps, batch_size, device=device)
        critic.requires_grad_(True)
        with torch.no_grad():
            if device.type == "cuda":  # one large batch launches fewer kernels
                fakes = generate(latents[1:].flatten(0, 1)).chunk(critic_steps)
            else:
                fakes = [generate(batch_latents) for batch_latents in latents[1:]]
        for real, fake, mix in zip(reals, fakes, mixes, strict=True):
            critic_loss_fn(critic, real, fake, mix, settings.penalty_weight).backward()
            critic_optimizer.step()
            critic_optimizer.zero_grad()
        critic.requires_grad_(False)
        generator_loss_fn(generator, critic, latents[0]).backward()
        generator_optimizer.step()
        generator_optimizer.zero_grad()

    return torch_graphs.capture_graphs([step])[0] if use_cuda_graph else step


def _create_parameter(values: ArrayLike) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy(np.array(values, order="C")))
