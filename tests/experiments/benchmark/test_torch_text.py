"""The PyTorch baselines compute the same losses and gradients as offlabel."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from reprogramming import kernel as kernels
from reprogramming.data.vocabulary import Tokeniser, Vocabulary
from reprogramming.estimators import sampling
from reprogramming.models.classifiers import Classifier
from reprogramming.models.networks import NETWORKS
from reprogramming.settings import ClassifierSettings, ProgramSettings
from reprogramming.token_ops import make_token_mask
from reprogramming.training.registry import ESTIMATORS
from reprogramming.training.rewards import RewardFunction
from reprogramming.training.train_step import Batch

torch = pytest.importorskip("torch")
torch_networks = pytest.importorskip("experiments.benchmark.torch_networks")
torch_text = pytest.importorskip("experiments.benchmark.torch_text")

FORMS = {"lstm": ("padded",), "bilstm": ("padded", "packed"), "cnn": ("conv1d", "patches")}
VOCABULARY = Vocabulary(tuple("abcdefg"), Tokeniser("character"))
BATCH = Batch(
    np.array([[2, 5, 1, 3, 4, 2], [4, 3, 0, 0, 0, 0], [5, 0, 0, 0, 0, 0], [3, 2, 5, 4, 0, 0]]),
    np.array([6, 2, 1, 4]),
    np.array([0, 1, 1, 0]),
)
LABEL_MAP = (2, 0)
assert_close = functools.partial(np.testing.assert_allclose, rtol=1e-3, atol=1e-5)


def create_random_victim(architecture):
    network = NETWORKS[architecture](VOCABULARY.size, 3, 4)
    shapes = jax.eval_shape(network.init, jax.random.key(0), *BATCH[:2])["params"]
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda x: np.float32(rng.normal(0, 0.5, x.shape)), shapes)
    return Classifier(ClassifierSettings(architecture, 4), VOCABULARY, ("x", "y", "z"), params)


@pytest.mark.parametrize("architecture", FORMS)
def test_classifier_in_every_form_matches_jax_loss_and_gradients(architecture):
    victim = create_random_victim(architecture)

    def compute_loss(params):
        logits = victim.network.apply({"params": params}, *BATCH[:2])
        return optax.softmax_cross_entropy_with_integer_labels(logits, BATCH.labels).mean()

    expected, gradients = jax.jit(jax.value_and_grad(compute_loss))(victim.params)
    ids, lengths, labels = map(torch.tensor, BATCH)
    for form in FORMS[architecture]:
        model = torch_networks.Classifier(victim.params, form)
        value = torch.nn.functional.cross_entropy(model(ids, lengths), labels)
        value.backward()
        assert_close(value.item(), expected)
        expected_gradients = torch_networks.Classifier(jax.device_get(gradients), form)
        for parameter, gradient in zip(
            model.parameters(), expected_gradients.parameters(), strict=True
        ):
            if parameter.requires_grad:
                assert_close(parameter.grad, gradient.detach())


@pytest.mark.parametrize("estimator", ["gumbel", "reinforce"])
@pytest.mark.parametrize("architecture", FORMS)
def test_reprogrammer_with_same_noise_matches_jax_loss_and_gradients(
    architecture, estimator, monkeypatch
):
    victim, method, key = (
        create_random_victim(architecture),
        ESTIMATORS[estimator],
        jax.random.key(1),
    )
    rng = np.random.default_rng(1)
    context = 4 if architecture == "cnn" else 5
    kernel = kernels.Kernel(*(np.float32(rng.normal(size=s)) for s in ((6, context, 7), 7)))
    logits_fn = victim.as_victim().get_logits_fn(7, method.needs == "gradients", "float32")
    reward_fn = RewardFunction(logits_fn, jnp.eye(3)[np.array([1, 2, 0])], method.needs)
    propose, update, init, _ = method.estimator(ProgramSettings())

    def compute_loss(kernel):
        logits, batch = kernels.logits(kernel, BATCH.ids), jax.tree.map(jnp.asarray, BATCH)
        proposals = propose(key, logits, 1.0)
        rewards, _ = reward_fn(proposals, batch)
        value, _ = update(init(), logits, make_token_mask(batch.lengths, 6), proposals, rewards)
        return value, (proposals[0], sampling.sample_uniform(key, logits.shape))

    (expected, samples), gradients = jax.jit(jax.value_and_grad(compute_loss, has_aux=True))(kernel)
    tokens, uniform = (torch.tensor(np.asarray(x)) for x in samples)
    monkeypatch.setattr(torch, "rand_like", lambda _: uniform.clone())
    monkeypatch.setattr(torch.Tensor, "exponential_", lambda _: -uniform.log())
    for kernel_class in torch_text.BagKernel, torch_text.OneHotKernel:
        monkeypatch.setattr(kernel_class, "sample", lambda *_: tokens.long())
        model = torch_text.Reprogrammer(
            kernel_class(kernel), victim.params, FORMS[architecture][0], LABEL_MAP
        )
        value = getattr(model, estimator)(*map(torch.tensor, BATCH))
        value.backward()
        assert_close(value.item(), expected)
        expected_gradients = kernel_class(jax.device_get(gradients))
        assert expected_gradients.weights.abs().max() > 1e-3
        assert_close(model.kernel.weights.grad, expected_gradients.weights.detach())
        assert_close(model.kernel.bias.grad, expected_gradients.bias.detach())


def test_bag_kernel_sample_frequencies_match_probabilities():
    torch.manual_seed(0)
    probabilities = torch.tensor([0.1, 0.0, 0.6, 0.3])
    tokens = torch_text.BagKernel.sample(probabilities.expand(20_000, 4))
    np.testing.assert_allclose(np.bincount(tokens) / 20_000, probabilities, atol=0.01)
