import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import hypothesis
import jax
import pytest

# Tests spend most of their time compiling tiny programs, so they lower XLA's optimisation level.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
# Tests compare exact values, so a GPU multiplies in float32 and sums in a fixed order. Workers and
# subprocesses share the GPU's memory.
os.environ["XLA_FLAGS"] += " --xla_gpu_deterministic_ops=true"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"
jax.config.update("jax_default_matmul_precision", "highest")
jax.config.update("jax_num_cpu_devices", 3)
# Subprocesses run in other directories, and the checkout may not be installed.
_IMPORT_PATHS = str(Path(__file__).resolve().parents[1]), os.environ.get("PYTHONPATH")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, _IMPORT_PATHS))
# No Cloud Storage client may find credentials, or look for them at the metadata server.
os.environ |= {
    "GOOGLE_APPLICATION_CREDENTIALS": os.devnull,
    "GOOGLE_AUTH_TOKEN_FOR_TESTING": "anonymous",  # TensorStore
    "FSSPEC_GCS_TOKEN": "anon",
    "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # its gRPC client ignores the emulator
    "NO_GCE_CHECK": "true",
    "EPATH_USE_TF": "0",
}
_CACHE = tempfile.TemporaryDirectory(prefix="offlabel-tests-")
os.environ["OFFLABEL_CACHE"] = _CACHE.name
jax.config.update("jax_compilation_cache_dir", str(Path(_CACHE.name) / "compiled"))
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(params=["cpu", "accelerator"])
def code_path(request):
    """Runs the test once on each code path, whatever the platform."""
    from offlabel_core.training.backend import configure_backend

    with configure_backend(request.param):
        yield request.param


@pytest.fixture
def compiled_functions(monkeypatch):
    """Collects `(jitted, arguments)` for each program that a `JittedFunction` compiles."""
    from offlabel_core.training import compilation

    calls, original = {}, compilation.JittedFunction._get_compilation

    def record_compilation(self, arguments):
        result = original(self, arguments)
        shapes = jax.tree.map(jax.typeof, (*self._bound_arguments, *arguments))
        calls[result[0]] = (
            self.jitted,
            jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), shapes),
        )
        return result

    monkeypatch.setattr(compilation.JittedFunction, "_get_compilation", record_compilation)
    return calls


@pytest.fixture(scope="session")
def data_dir():
    """The directory with the papers' data."""
    if not os.environ.get("OFFLABEL_TEST_DATA"):
        pytest.skip("needs the papers' data: set OFFLABEL_TEST_DATA to its directory")
    return Path(os.environ["OFFLABEL_TEST_DATA"]).resolve()


def _find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="session")
def storage_emulator():
    """Serves the bucket `test-bucket` on loopback, to this process and its subprocesses."""
    pytest.importorskip("gcsfs")
    emulator = pytest.importorskip("gcp_storage_emulator.server")
    download_object = emulator.objects.download

    # TensorStore needs this header of Cloud Storage to update an object that it has read.
    def download_with_generation(request, response, storage, *args, **kwargs):
        download_object(request, response, storage, *args, **kwargs)
        if response.status < 300:
            stored = storage.get_file_obj(
                request.params["bucket_name"], request.params["object_id"]
            )
            response["x-goog-generation"] = stored["generation"]

    emulator.objects.download = download_with_generation
    port = _find_free_port()
    for name in "STORAGE_EMULATOR_HOST", "TENSORSTORE_GCS_HTTP_URL":
        os.environ[name] = f"http://127.0.0.1:{port}"
    with emulator.create_server("127.0.0.1", port, in_memory=True, default_bucket="test-bucket"):
        yield


@pytest.fixture
def bucket(storage_emulator):
    """An empty `gs://` directory in the emulator."""
    from offlabel_core.io import paths

    return paths.to_path(f"gs://test-bucket/{uuid.uuid4().hex}")


@pytest.fixture
def cluster_environments():
    """Returns the environment variables of each process of a new two-process cluster."""

    def create_environments():
        address = f"127.0.0.1:{_find_free_port()}"
        shared = {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
        return [shared | {"OFFLABEL_PROCESSES": "2", "OFFLABEL_PROCESS": index} for index in "01"]

    return create_environments


@pytest.fixture
def offlabel(tmp_path, monkeypatch):
    """Runs the command in this process and a temporary directory: `offlabel(steps=5)`."""
    from experiments import command

    monkeypatch.chdir(tmp_path)
    return lambda **flags: command.run([f"--{name}={value}" for name, value in flags.items()])


@pytest.fixture
def offlabel_process(tmp_path):
    """Runs the command in a new process, in a temporary directory."""

    def run(**flags):
        arguments = [f"--{name}={value}" for name, value in flags.items()]
        command = [sys.executable, "-m", "experiments", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


@pytest.fixture
def start(tmp_path):
    """Starts the command in the background: `start(environment, **flags)`."""
    started = []

    def run(environment, **flags):
        command = [sys.executable, "-m", "experiments", *(f"--{k}={v}" for k, v in flags.items())]
        started.append(subprocess.Popen(command, cwd=tmp_path, env=os.environ | environment))
        return started[-1]

    yield run
    for process in started:
        process.kill()


@pytest.fixture
def two_hosts(start, cluster_environments):
    """During a block, runs the command as two processes of four devices, in host-0 and host-1."""

    @contextlib.contextmanager
    def run(**flags):
        hosts = [
            start(
                environment | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"},
                **flags,
                distributed=True,
                workdir=f"host-{index}",
            )
            for index, environment in enumerate(cluster_environments())
        ]
        yield
        assert [host.wait(300) for host in hosts] == [0, 0]

    return run
