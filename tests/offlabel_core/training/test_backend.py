import jax
import numpy as np
import pytest

from offlabel_core.errors import InputError
from offlabel_core.training import backend


def test_select_supported_options_drops_only_unknown_names():
    known, unknown = ("xla_gpu_autotune_level", 0), ("xla_option_of_another_version", True)
    assert backend.select_supported_options((unknown, known)) == (known,)


def test_compiler_options_for_a_gpu_are_known_to_the_installed_xla(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with backend.configure_backend(deterministic=True):
        options = backend.get_compiler_options()
    assert options.keys() >= {"xla_gpu_deterministic_ops", *backend.COMPILER_OPTIONS["gpu"]}
    assert "xla_gpu_deterministic_ops" not in backend.get_compiler_options()


def test_configure_backend_retraces_a_cached_function():
    is_accelerator_path = jax.jit(backend.is_accelerator_path)
    for code_path in "cpu", "accelerator", "cpu":
        with backend.configure_backend(code_path):
            assert is_accelerator_path() == (code_path == "accelerator")
    with pytest.raises(InputError, match="Unknown code_path 'gpu'"):
        backend.configure_backend("gpu")


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("length", [5, 60])
def test_scan_prefix_gives_cumulative_sums(length, reverse, code_path):
    values = np.float32(np.arange(1, length + 1) * (np.arange(length) < 4))

    @jax.jit
    def compute_cumulative_sums(values, count):
        bound = backend.get_loop_bound(count, length)
        return backend.scan_prefix(lambda x, y, _: (x + y, x + y), 0.0, values, bound, reverse)

    total, sums = compute_cumulative_sums(values, 4)
    assert (total, sums[:4].tolist()) == (10, [10, 9, 7, 4] if reverse else [1, 3, 6, 10])
