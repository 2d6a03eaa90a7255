"""The baselines that replay CUDA graphs update their parameters as eager steps do."""

import numpy as np
import pytest

from experiments.benchmark import spectral, text
from experiments.benchmark.options import BenchmarkSettings
from experiments.benchmark.workload import GRAPHED, get_torch_device

torch = pytest.importorskip("torch")
from torch.optim.optimizer import register_optimizer_step_pre_hook  # noqa: E402

from experiments.benchmark import torch_graphs, torch_text  # noqa: E402

WORKLOADS = {workload.name: workload for workload in [*text.WORKLOADS, *spectral.WORKLOADS]}


def warm_up_without_capture(step_fns):
    for step_fn in [*step_fns] * torch_graphs.WARM_UP_STEPS:
        step_fn()
    return step_fns


def compute_chunk_update(build_chunk):
    """Returns the change in all trained parameters over parameter chunk, as a vector."""
    optimizers = {}
    torch.manual_seed(0)
    with register_optimizer_step_pre_hook(lambda optimizer, *_: optimizers.setdefault(optimizer)):
        run_chunk = build_chunk()
    parameters = [
        parameter for optimizer in optimizers for parameter in optimizer.param_groups[0]["params"]
    ]
    initial = torch.cat([parameter.detach().flatten() for parameter in parameters])
    torch.manual_seed(1)
    run_chunk()
    return torch.cat([parameter.detach().flatten() for parameter in parameters]) - initial


@pytest.mark.parametrize(
    "name",
    [
        "text/bilstm/questions/arabic/gumbel",
        "text/cnn/questions/names5/reinforce",
        "text-victim/bilstm/questions",
        "text-victim/cnn/questions",
        "gan/48-bands/batch-64",
    ],
)
def test_graphed_chunk_on_cuda_matches_eager_steps(name, monkeypatch):
    if get_torch_device().type != "cuda":
        pytest.skip("needs JAX and PyTorch on a CUDA GPU")
    monkeypatch.setattr(torch_text, "_GRAPHED_TOKENS", 1)
    monkeypatch.setattr(spectral, "_GRAPHED_STEPS", 2)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    for build_chunk in (
        WORKLOADS[name].prepare(BenchmarkSettings()).implementations[GRAPHED].values()
    ):
        actual = compute_chunk_update(build_chunk)
        with monkeypatch.context() as patch:
            patch.setattr(torch_graphs, "capture_graphs", warm_up_without_capture)
            expected = compute_chunk_update(build_chunk)
        # Atomic additions change the rounding between runs, and Adam amplifies that near zero.
        assert (actual - expected).norm() < 0.05 * expected.norm()


def test_capture_train_steps_with_repeated_width_loads_each_batch(monkeypatch):
    monkeypatch.setattr(torch_graphs, "capture_graphs", list)
    rng = np.random.default_rng(0)
    batches = [
        [torch.tensor(rng.integers(99, size=shape)) for shape in ((4, width), 4, 4)]
        for width in (3, 5, 3)
    ]
    received, addresses = [], set()

    def record_batch(*batch):
        received.append([tensor.clone() for tensor in batch])
        addresses.add(batch[0].data_ptr())

    for step_fn in torch_text._capture_train_steps(record_batch, batches):
        step_fn()
    torch.testing.assert_close(received, batches)
    assert len(addresses) == 2
