"""`--experiment=sample`: writes spectra from a saved generator."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from experiments import interrupts, user_victims
from experiments.runs import create_progress_bar
from experiments.spectral.sampling_options import SamplingOptions
from experiments.victim_options import VictimSource
from offlabel_core.errors import InputError, require
from offlabel_core.io import files, paths
from spectral_gan.data import summaries
from spectral_gan.data.classes import format_classes
from spectral_gan.formats.export import export_spectra, list_export_paths
from spectral_gan.training.generators import SpectrumGenerator
from spectral_gan.training.rejection_sampling import FoolingFilter, take_rows
from spectral_gan.victims.blackbox import BlackBox
from spectral_gan.victims.reference import ReferenceVictim

_BYTES_PER_VALUE = 4  # float32; a CSV file needs more


def sample(sampling: SamplingOptions, source: VictimSource) -> None:
    """Writes `sampling.num_samples` spectra of one class to the output file."""
    run_directory, count = _get_run_directory(sampling), sampling.num_samples
    require(sampling.only_fooling or not sampling.victim, "--victim needs --only_fooling.")
    output_path = sampling.output or run_directory / "sampled.npy"
    for path in list_export_paths(output_path):
        files.require_replaceable(path, sampling.overwrite)

    generator_path = run_directory / "generator.safetensors"
    generator = SpectrumGenerator.load(generator_path)
    class_id = generator.get_class_id(sampling.target_class)
    bands = summaries.format_bands(generator.band_count, generator.wavelengths)
    classes = summaries.format_count(len(generator.class_names), "class", "classes")
    print(f"Read {paths.format_path(generator_path)}: a generator of {bands} for {classes}.")
    _require_disk_space(output_path, _BYTES_PER_VALUE * count * generator.band_count)

    blocks, fooling_filter = generator.stream_blocks(class_id, sampling.seed), None
    if sampling.only_fooling:
        victim = _load_victim(run_directory, generator, sampling.victim, source)
        fooling_filter = FoolingFilter(victim, class_id)
        blocks = fooling_filter(blocks)
    with create_progress_bar("sample", count, unit="spectrum") as progress_bar:

        def track_progress() -> Iterator[np.ndarray]:
            for block in take_rows(blocks, count):
                interrupts.raise_if_signalled()
                progress_bar.update(len(block))
                yield block

        export_spectra(output_path, track_progress(), count, generator.wavelengths)
    target = format_classes({class_id: generator.class_names[class_id]})
    print(f"Wrote {count:,} spectra of class {target} to {paths.format_path(output_path)}")
    if fooling_filter:
        print(
            f"Acceptance rate {fooling_filter.acceptance_rate:.3f} over "
            f"{fooling_filter.query_count:,} victim queries."
        )


def _get_run_directory(sampling: SamplingOptions) -> Path:
    if sampling.workdir is None:
        raise InputError("Give the directory of a spectral_gan run as --workdir.")
    first_member = sampling.workdir / "member-0"
    require(
        not first_member.exists(),
        f"{paths.format_path(sampling.workdir)} holds a sweep; give one of its runs, such as "
        f"--workdir={paths.format_path(first_member)}.",
    )
    return sampling.workdir


def _load_victim(
    run_directory: Path, generator: SpectrumGenerator, spec: str | None, source: VictimSource
) -> BlackBox:
    """Loads the victim `spec`, or else the run's reference victim.

    A user's code runs only if the command line names it, never because a run directory does.
    """
    if spec:
        require(spec.startswith("py:"), f"Write the victim {spec} as py:FILE.py:FUNCTION.")
        oracle = user_victims.load_oracle(spec, source)
        return BlackBox(oracle, generator.victim_classes, generator.victim_labels)
    is_sweep_member = run_directory.name.startswith("member-")
    path = (run_directory.parent if is_sweep_member else run_directory) / "victim.safetensors"
    require(
        path.exists(), "--only_fooling needs your victim again, as --victim=py:FILE.py:FUNCTION."
    )
    return BlackBox(ReferenceVictim.load(path), generator.victim_classes)


def _require_disk_space(output_path: Path, byte_count: int) -> None:
    # An object is written to the temporary directory before it is uploaded.
    is_url = paths.is_url(output_path)
    local_path = Path(tempfile.gettempdir(), output_path.name) if is_url else output_path
    free_bytes = shutil.disk_usage(next(filter(Path.exists, local_path.absolute().parents))).free
    require(
        byte_count <= free_bytes,
        f"{output_path} needs at least {byte_count / 2**30:,.1f} GB and "
        f"{free_bytes / 2**30:,.1f} GB is free; lower --num_samples or give another --output.",
    )
