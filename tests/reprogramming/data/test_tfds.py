import pytest

from offlabel_core.errors import InputError
from offlabel_core.io import paths
from reprogramming.data.catalogue import load_task
from reprogramming.data.options import DataSettings


@pytest.fixture(scope="module")
def tfds_parent_directory(tmp_path_factory):
    """A directory whose `tfds/` has the prepared set `tiny_moods`, with withheld test labels."""
    tfds = pytest.importorskip("tensorflow_datasets")

    class TinyMoods(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            label = tfds.features.ClassLabel(names=["sad", "glad"])
            features = tfds.features.FeaturesDict({"text": tfds.features.Text(), "label": label})
            return tfds.core.DatasetInfo(builder=self, features=features)

        def _split_generators(self, dl_manager):
            return {name: self._generate_examples(name) for name in ("train", "validation", "test")}

        def _generate_examples(self, split):
            for index in range(10):
                text = f"{('sad', 'glad')[index % 2]} é {split} {index}"
                yield index, {"text": text, "label": -1 if split == "test" else index % 2}

    directory = tmp_path_factory.mktemp("data")
    TinyMoods(data_dir=directory / "tfds", file_format="array_record").download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    return directory


def test_load_task_tfds_set_has_class_names_and_tests_on_validation(
    tfds_parent_directory, monkeypatch
):
    monkeypatch.delenv("TFDS_DATA_DIR", raising=False)
    task = load_task("tfds:tiny_moods", DataSettings(data_dir=str(tfds_parent_directory)))
    assert len(task.test.texts) == 10
    for text, label in zip(task.test.texts, task.test.labels, strict=True):
        assert text.startswith(f"{task.class_names[label]} é validation")


def test_load_task_tfds_data_dir_in_bucket_creates_no_local_directory(
    tfds_parent_directory, bucket, monkeypatch, tmp_path
):
    for path in paths.list_files(tfds_parent_directory):
        (bucket / path.relative_to(tfds_parent_directory)).write_bytes(path.read_bytes())
    monkeypatch.setenv("TFDS_DATA_DIR", f"{bucket}/tfds")
    monkeypatch.chdir(tmp_path)
    assert len(load_task("tfds:tiny_moods").test.texts) == 10
    assert not list(tmp_path.iterdir())


def test_load_task_tfds_data_dir_with_unsupported_scheme_is_refused(monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", "unsupported://bucket/tfds")
    with pytest.raises(InputError, match="TFDS_DATA_DIR: Unsupported URL"):
        load_task("tfds:tiny_moods")
