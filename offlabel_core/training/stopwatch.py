"""Wall time, split into what JAX spent tracing and compiling, and the rest."""

import contextlib
import time
from collections.abc import Iterator

import jax


@contextlib.contextmanager
def measure_time() -> Iterator[dict[str, float]]:
    """Yields a dictionary that holds `seconds` and `compile_seconds` once the block has ended."""
    spans: list[tuple[float, float]] = []

    def record_span(event: str, start_time: float, end_time: float, **_: object) -> None:
        if event.startswith("/jax/core/compile/"):
            spans.append((start_time, end_time))

    timing: dict[str, float] = {}
    start_counter = time.perf_counter()
    covered_until = time.time()  # JAX reports spans in wall-clock time
    jax.monitoring.register_event_time_span_listener(record_span)
    try:
        yield timing
    finally:
        jax.monitoring.unregister_event_time_span_listener(record_span)
    compile_seconds = 0.0
    for start, end in sorted(spans):  # spans overlap, and a background one may have begun earlier
        compile_seconds += max(end - max(start, covered_until), 0)
        covered_until = max(covered_until, end)
    timing.update(
        seconds=time.perf_counter() - start_counter - compile_seconds,
        compile_seconds=compile_seconds,
    )
