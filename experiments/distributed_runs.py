"""Makes the processes of a `--distributed` run agree on the run, its writer and its files."""

from pathlib import Path

from experiments import cluster
from offlabel_core.errors import require
from offlabel_core.io import files
from offlabel_core.io.run_directory import read_record
from offlabel_core.io.run_identity import RunIdentity


def require_same_identity(identity: RunIdentity) -> None:
    """Raises `InputError` on every process if any two differ in settings, data or code."""
    code = {f"The source of {name}": digest for name, digest in identity.code.items()}
    first, *others = cluster.all_gather(
        "compare identities", identity.settings | identity.limits | code
    )
    for index, other in enumerate(others, 1):
        for name, value in first.items():
            require(
                other.get(name) == value,
                f"{name} is {value} on process 0 and {other.get(name)} on process {index}; give "
                "every process the same command, data and code.",
            )


def find_writer_index(directory: Path) -> int:
    """Returns the index of the first process that finds a run in `directory`, or 0 if none does.

    Hosts need not share a disk, and a restart may assign them other process indices.
    """
    if cluster.get_process_count() == 1:
        return 0
    record = read_record(directory)
    run_ids = cluster.all_gather("find run", record.run_id if record else None)
    indices = [index for index, run_id in enumerate(run_ids) if run_id is not None]
    require(
        len({run_ids[index] for index in indices}) <= 1,
        f"Processes {', '.join(map(str, indices))} have different runs in {directory}; keep it on "
        "one host only, or give another --workdir.",
    )
    return indices[0] if indices else 0


def copy_json_files(directory: Path, writer_index: int) -> None:
    """Gives all processes the writer's metrics and cached results, so they skip the same work."""
    if cluster.get_process_count() == 1:
        return
    is_writer = cluster.get_process_index() == writer_index
    patterns = ("*.json*", "*/*.json") if is_writer else ()
    contents = {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for pattern in patterns
        for path in directory.glob(pattern)
    }
    for name, content in cluster.broadcast_value("copy results", contents, writer_index).items():
        if not is_writer:
            files.write_bytes(directory / name, content)
