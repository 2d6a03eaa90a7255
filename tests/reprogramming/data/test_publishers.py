import io
import tarfile
import zipfile

import pytest

from offlabel_core.errors import InputError
from reprogramming.data import publishers


def test_read_names_downloaded_archive_is_not_unpacked(file_server, tmp_path):
    with zipfile.ZipFile(file_server.directory / "names.zip", "w") as archive:
        archive.writestr("../outside.txt", "text")
        for index in range(18):
            archive.writestr(f"data/names/L{index:02}.txt", f"Né{index}\nB{index}\n")
    names = publishers.read_names(tmp_path / "data")
    assert (len(names), names[0]) == (36, ("Né0", "L00"))
    assert sorted(path.name for path in tmp_path.rglob("*.*")) == ["names.zip", "names.zip"]


@pytest.mark.usefixtures("file_server")
@pytest.mark.parametrize("name", ["aclImdb_v1.tar.gz", "aclImdb.tar.xz", "aclImdb"])
def test_read_reviews_archive_or_directory_gives_same_splits(tmp_path, name):
    path = tmp_path / (name if "." in name else "other.tar.gz")
    with tarfile.open(path, f"w:{path.suffix[1:]}") as archive:
        for directory in "train/pos", "train/neg", "train/unsup", "test/pos", "test/neg":
            content = f"{directory}<br />é".encode()
            member = tarfile.TarInfo(f"aclImdb/{directory}/0_1.txt")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    if name == "aclImdb":
        with tarfile.open(path) as archive:
            archive.extractall(tmp_path, filter="data")
    train, test = publishers.read_reviews(tmp_path)
    assert train == [("train/neg é", "negative"), ("train/pos é", "positive")]
    assert test == [("test/neg é", "negative"), ("test/pos é", "positive")]
    if name != "aclImdb":
        path.write_bytes(path.read_bytes()[:100])
        with pytest.raises(InputError, match="corrupt"):
            publishers.read_reviews(tmp_path)


def test_read_tweets_decodes_both_published_encodings(write_file, tmp_path):
    for label, encoding in ("positive", "utf-8-sig"), ("negative", "cp1256"):
        for number in range(1, 1001):
            write_file(f"Twitter/{label.title()}/{label}{number}.txt", "يوم جميل\r\n", encoding)
    expected = [("يوم جميل", "positive"), ("يوم جميل", "negative")] * 1000
    assert publishers.read_tweets(tmp_path) == expected
