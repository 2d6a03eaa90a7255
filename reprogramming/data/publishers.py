"""Reads the paper's data sets in the forms that their publishers distribute.

Archives are read without being unpacked.
"""

import re
import tarfile
import zipfile
from collections.abc import Iterator
from importlib.resources.abc import Traversable
from lzma import LZMAError
from pathlib import Path
from typing import NamedTuple

from offlabel_core.errors import InputError, require
from offlabel_core.io import paths
from reprogramming.data.downloads import Download, fetch_file
from reprogramming.data.splits import Example

DOWNLOADS = {
    "names.zip": Download("https://download.pytorch.org/tutorial/data.zip", None),
    "trec/train_5500.label": Download(
        "http://cogcomp.org/Data/QA/QC/train_5500.label",
        "9e4c8bdcaffb96ed61041bd64b564183d52793a8e91d84fc3a8646885f466ec3",
    ),
    "trec/TREC_10.label": Download(
        "http://cogcomp.org/Data/QA/QC/TREC_10.label",
        "033f22c028c2bbba9ca682f68ffe204dc1aa6e1cf35dd6207f2d4ca67f0d0e8e",
    ),
    "aclImdb_v1.tar.gz": Download(
        "http://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz",
        "c40f74a18d3b61f90feba1e17730e0d38e8b97c05fde7008942e91923d1658fe",
    ),
}
_LANGUAGE_COUNT = 18
_TWEETS_PER_CLASS = 1000
_QUESTION = re.compile(r"^([A-Z]+):(\S+) (.+?)\r?$", re.MULTILINE)
_REVIEW = re.compile(r"(?:\./)?aclImdb/(train|test)/(pos|neg)/\d+_\d+\.txt")


class Question(NamedTuple):
    """A TREC question."""

    label: str
    fine_label: str
    text: str


def _fetch_data_file(data_dir: Path, name: str) -> Path:
    return fetch_file(DOWNLOADS[name], data_dir / name)


def _create_corruption_error(path: Path) -> InputError:
    return InputError(f"{path} is corrupt or incomplete; remove it to download it again.")


def read_names(data_dir: Path) -> list[Example]:
    """Returns surnames and their 18 languages, from names/ or the tutorial's archive."""
    source = data_dir / "names"
    directory: Traversable = paths.download(source)
    try:
        if not directory.is_dir():
            source = data_dir / "names.zip"
            directory = zipfile.Path(_fetch_data_file(data_dir, source.name), "data/names/")
        files = [file for file in directory.iterdir() if re.fullmatch(r"\w+\.txt", file.name)]
        contents = {Path(file.name).stem: file.read_text("utf-8-sig") for file in files}
    except (zipfile.BadZipFile, UnicodeError) as error:
        raise _create_corruption_error(source) from error
    if len(contents) != _LANGUAGE_COUNT:
        raise _create_corruption_error(source)
    return [
        (name, language)
        for language in sorted(contents)
        for name in contents[language].splitlines()
        if name
    ]


def read_questions(data_dir: Path, file_name: str) -> list[Question]:
    """Returns the questions of one TREC file."""
    path = data_dir / "trec" / file_name
    content = _fetch_data_file(data_dir, f"trec/{file_name}").read_text(encoding="latin-1")
    questions = [Question(*fields) for fields in _QUESTION.findall(content)]
    if len(questions) != content.strip().count("\n") + 1:
        raise _create_corruption_error(path)
    return questions


def read_tweets(data_dir: Path) -> list[Example]:
    """Returns the 2,000 Arabic tweets, alternately positive and negative. Five are empty."""
    directory = data_dir / "Twitter"
    local_directory, tweets = paths.download(directory), []
    for number in range(1, _TWEETS_PER_CLASS + 1):
        for label in "positive", "negative":
            name = f"{label.title()}/{label}{number}.txt"
            path = local_directory / name
            require(
                path.is_file(),
                f"{directory / name} is missing. Get the zip at "
                "https://archive.ics.uci.edu/dataset/293 and unpack the RAR archive inside it, "
                f"so that {directory} holds Positive and Negative.",
            )
            try:
                text = path.read_text(encoding="utf-8-sig")
            except UnicodeDecodeError:  # nine files use the Windows Arabic code page
                text = path.read_text(encoding="cp1256")
            tweets.append((" ".join(text.split()), label))
    return tweets


def read_reviews(data_dir: Path) -> tuple[list[Example], list[Example]]:
    """Returns IMDB's official training and test reviews, from an archive or a directory."""
    candidates = (data_dir / name for name in ("aclImdb_v1.tar.gz", "aclImdb.tar.xz", "aclImdb"))
    source = next((path for path in candidates if path.exists()), data_dir / "aclImdb_v1.tar.gz")
    local_path = (
        _fetch_data_file(data_dir, source.name)
        if source.name in DOWNLOADS
        else paths.download(source)
    )
    splits: dict[str, list[Example]] = {"train": [], "test": []}
    try:
        for name, content in sorted(_read_review_files(local_path)):
            *_, split, label, _ = name.split("/")
            text = content.decode("utf-8").replace("<br />", " ")
            splits[split].append((text, "positive" if label == "pos" else "negative"))
    except (tarfile.TarError, LZMAError, EOFError, OSError, UnicodeError) as error:
        raise _create_corruption_error(source) from error
    if not 0 < len(splits["train"]) == len(splits["test"]):
        raise _create_corruption_error(source)
    return splits["train"], splits["test"]


def _read_review_files(source: Path) -> Iterator[tuple[str, bytes]]:
    if source.is_dir():
        for path in source.glob("*/*/*.txt"):
            if _REVIEW.fullmatch(name := path.relative_to(source.parent).as_posix()):
                yield name, path.read_bytes()
        return
    with tarfile.open(source) as archive:
        for member in archive:
            is_review = member.isfile() and _REVIEW.fullmatch(member.name)
            if is_review and (file := archive.extractfile(member)):
                yield member.name, file.read()
