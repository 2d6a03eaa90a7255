"""Captures PyTorch training steps as CUDA graphs."""

import warnings
from collections.abc import Callable, Sequence

import torch

StepFn = Callable[[], object]

WARM_UP_STEPS = 2


def capture_graphs(step_fns: Sequence[StepFn]) -> list[StepFn]:
    """Runs each function `WARM_UP_STEPS` times, then captures it as one CUDA graph.

    Args:
      step_fns: functions that never synchronise with the host and whose only outputs are in-place
        updates. The graphs share one memory pool, so a tensor that one of them allocates is
        overwritten by the next replay of another.

    Returns:
      One function for each of `step_fns`, which replays its graph on the current stream.
    """
    stream, pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
    # The warm-up allocates optimizer state and library workspaces outside the graphs' pool.
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
        for step_fn in [*step_fns] * WARM_UP_STEPS:
            step_fn()
    torch.cuda.current_stream().wait_stream(stream)

    def capture_graph(step_fn: StepFn) -> StepFn:
        graph = torch.cuda.CUDAGraph()
        # In the default mode, a CUDA call from one of XLA's threads would invalidate the capture.
        with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
            step_fn()

        # A graph holds raw device addresses. This reference keeps their tensors allocated.
        def replay_graph(_captured_fn: StepFn = step_fn) -> None:
            graph.replay()

        return replay_graph

    return [capture_graph(step_fn) for step_fn in step_fns]
