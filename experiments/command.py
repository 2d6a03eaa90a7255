"""The `offlabel` command."""

import contextlib
import gc
import logging
import os
import pkgutil
import sys
import traceback
from collections.abc import Iterator, Sequence

from absl import app
from absl import flags as absl_flags
from absl import logging as absl_logging

from experiments import cluster, flags
from experiments.help_text import format_flags, format_overview
from experiments.interrupts import Interrupted, stop_on_signals
from experiments.options import Experiment, RunOptions
from experiments.registry import EXPERIMENTS
from offlabel_core.errors import OfflabelError, get_choice
from offlabel_core.io import paths
from offlabel_core.io.cache_directory import get_cache_directory

# gcsfs raises these packages' exceptions, which are not OSErrors, for HTTP and credential failures.
_STORAGE_CLIENT_MODULES = ("gcsfs", "google.auth", "aiohttp")
_PATH_VARIABLES = ("OFFLABEL_CACHE", "TFDS_DATA_DIR")
_LIBRARY_NAMES = ("offlabel_core", "reprogramming", "spectral_gan")


def main() -> None:
    """Runs the command with `sys.argv`, and exits with a non-zero status if it fails."""
    # Summaries quote users' class names, which a legacy terminal or pipe may not encode.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Otherwise epath imports TensorFlow for gs:// URLs whenever it is installed.
    os.environ.setdefault("EPATH_USE_TF", "0")
    app.run(_run_and_report, flags_parser=_skip_absl_parsing)


def run(arguments: Sequence[str], owns_process: bool = False) -> None:
    """Runs the experiment that the command-line `arguments` select.

    With `owns_process`, the imported libraries are exempt from garbage collection until exit.
    """
    values = flags.parse_flags(EXPERIMENTS, arguments)
    name = values.experiment or "demo"
    experiment = get_choice(EXPERIMENTS, name, "experiment")
    forms = {key: form for key, form in EXPERIMENTS.items() if name in (key, key.split()[0])}
    if values.help:
        print(format_flags(forms) if values.experiment else format_overview(EXPERIMENTS))
        return
    for key, form in forms.items():
        if form.selected_by and values[form.selected_by].present:
            name, experiment = key, form
    with flags.spell_errors(experiment):
        settings = flags.read_settings(values, name, experiment)
    _resolve_path_variables()
    is_distributed = getattr(values, "distributed", False)
    with cluster.join_cluster() if is_distributed else contextlib.nullcontext():
        with _freeze_objects() if owns_process else contextlib.nullcontext():
            _configure_jax(is_distributed)
            cluster.initialize_devices()
            run_experiment = pkgutil.resolve_name(experiment.function)
        with (
            _configure_backend(settings.get("options")),
            flags.spell_errors(experiment),
            _print_library_warnings(experiment),
        ):
            run_experiment(**settings)


def _resolve_path_variables() -> None:
    """Validates the paths in the environment, and makes them absolute before any victim's chdir."""
    for name in _PATH_VARIABLES:
        if path := paths.read_path_variable(name):
            os.environ[name] = str(path)


@contextlib.contextmanager
def _print_library_warnings(experiment: Experiment) -> Iterator[None]:
    """Prints each warning that the libraries log as one line, with settings written as flags."""

    def spell_record(record: logging.LogRecord) -> bool:
        record.msg, record.args = flags.spell_flags(record.getMessage(), experiment), None
        return True

    handler = logging.StreamHandler()
    handler.addFilter(spell_record)
    handler.setFormatter(logging.Formatter("offlabel: %(message)s"))
    loggers = [logging.getLogger(name) for name in _LIBRARY_NAMES]
    for logger in loggers:
        logger.addHandler(handler)
        logger.propagate = False
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.propagate = True


@contextlib.contextmanager
def _freeze_objects() -> Iterator[None]:
    """Suspends garbage collection in the block, and exempts all objects alive at its end.

    Otherwise every full collection, including those at exit, traverses all imported libraries.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _skip_absl_parsing(argv: list[str]) -> list[str]:
    # absl's global flag registry stays empty, because a user's victim may define flags there.
    absl_flags.FLAGS(argv[:1])
    absl_logging.set_verbosity(absl_logging.WARNING)
    return argv


def _run_and_report(argv: list[str]) -> None:
    try:
        with stop_on_signals():
            run(argv[1:], owns_process=True)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OfflabelError as error:
        cluster.abort_processes(str(error), 1)
    except Interrupted as interrupt:
        cluster.abort_processes(
            "stopped; give the same command to continue.", 128 + interrupt.signal_number
        )
    except OSError as error:
        remedy = "Check the path, its permissions, the free space and the file size limit."
        cluster.abort_processes(f"{error}. {remedy}", 1)
    except Exception as error:
        summary = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
        if type(error).__module__.startswith(_STORAGE_CLIENT_MODULES):
            cluster.abort_processes(
                f"{summary}. Check the gs:// URL, the credentials and the network.", 1
            )
        cluster.abort_processes(summary, 1, details=traceback.format_exc())


def _configure_jax(is_distributed: bool) -> None:
    from experiments.compilation_cache import enable_compilation_cache  # imports JAX
    from offlabel_core.training import devices

    enable_compilation_cache(get_cache_directory() / "compiled")
    if not is_distributed:  # every host of a mesh needs the same number of devices
        devices.create_cpu_devices()


def _configure_backend(options: object) -> contextlib.AbstractContextManager:
    from offlabel_core.training.backend import configure_backend

    if not isinstance(options, RunOptions):
        return contextlib.nullcontext()
    return configure_backend(options.code_path, options.deterministic)
