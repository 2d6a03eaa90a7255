"""`--experiment=apply`: streams texts through a saved program."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from experiments.text.apply_options import ApplyOptions
from offlabel_core.errors import InputError, require
from offlabel_core.io import files, paths
from reprogramming.data.options import DataSettings
from reprogramming.data.streaming import batch_texts, open_text_stream
from reprogramming.data.task import format_description
from reprogramming.data.vocabulary import UNKNOWN
from reprogramming.programs.program import Program

_BATCH_LENGTH = 500_000  # characters
_SAMPLE_TEXT_COUNT = 1000


def run(options: ApplyOptions, data: DataSettings) -> None:
    """Writes one rewrite for each line or table row of the input, even if its text is blank."""
    if options.workdir is None or options.input is None:
        raise InputError("Give the run's directory as --workdir and the texts as --input.")
    if options.output:
        require(
            paths.resolve_path(options.output) != paths.resolve_path(options.input),
            "--output would replace --input; give another name.",
        )
        files.require_replaceable(options.output, options.overwrite)
    program = Program.load(_find_program_file(options.workdir))
    stream = open_text_stream(options.input, data)
    row_count = blank_count = 0
    notes = list(stream.notes)
    with _open_output(options.output) as output:
        for texts in batch_texts(stream.texts, _BATCH_LENGTH, program.fixed_length or 1):
            output.write("".join(f"{rewrite}\n" for rewrite in program.rewrite(texts)).encode())
            if not row_count:
                notes += _describe_unknown_tokens(program, texts[:_SAMPLE_TEXT_COUNT])
            row_count += len(texts)
            blank_count += texts.count("")
        output.flush()
    clauses = [f"{row_count:,} rows, {blank_count:,} of them blank", *notes]
    print(format_description(options.input, clauses), file=sys.stderr)


def _describe_unknown_tokens(program: Program, texts: Sequence[str]) -> list[str]:
    is_unknown = program.vocabulary.encode(texts).ids == UNKNOWN
    if not is_unknown.any():
        return []
    return [f"{is_unknown.mean():.0%} of tokens unknown in the first {len(texts):,} rows"]


def _find_program_file(workdir: Path) -> Path:
    require(
        not any(workdir.glob("program-*.safetensors")),
        f"{workdir} holds a sweep; give one program's file as --workdir.",
    )
    return workdir if workdir.is_file() else workdir / "program.safetensors"


@contextlib.contextmanager
def _open_output(path: Path | None) -> Iterator[BinaryIO]:
    if path is None:
        yield sys.stdout.buffer
    else:
        with files.write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            yield file
