"""Loads a task by its name or path."""

from offlabel_core.errors import require
from offlabel_core.io import paths
from offlabel_core.io.cache_directory import get_cache_directory
from reprogramming.data.embedded import EMBEDDED_TASKS
from reprogramming.data.files import read_dataset
from reprogramming.data.options import DataSettings
from reprogramming.data.published import PUBLISHED_TASKS, load_published_task
from reprogramming.data.task import Task, build_clean_task, choose_tokeniser
from reprogramming.data.tfds import read_tfds_dataset


def load_task(name: str, settings: DataSettings = DataSettings()) -> Task:
    """Loads a built-in task, a user's file or directory, or a set of tensorflow-datasets.

    Args:
      name: a built-in task's name, a path or `gs://` URL, or `tfds:NAME`.
      settings: `protocol` applies only to the paper's five tasks; all others get clean splits.

    Raises:
      InputError: the task does not exist, or its data is unreadable, ambiguous or over a limit.
    """
    name = str(name)  # callers also pass paths
    data_dir = paths.to_path(settings.data_dir or get_cache_directory() / "data")
    if name in PUBLISHED_TASKS:
        return load_published_task(name, data_dir, settings.protocol)
    if name in EMBEDDED_TASKS:
        return EMBEDDED_TASKS[name]()
    if name.startswith("tfds:"):
        dataset = read_tfds_dataset(name.removeprefix("tfds:"), data_dir, settings)
    else:
        require(
            name and paths.to_path(name).exists(),
            f"Unknown task {name!r}; pass a file, a directory, tfds:NAME "
            f"or one of {', '.join([*PUBLISHED_TASKS, *EMBEDDED_TASKS])}.",
        )
        dataset = read_dataset(name, settings)
    return build_clean_task(
        name,
        dataset.examples,
        dataset.test_examples,
        choose_tokeniser((), settings.token_level) if settings.token_level else None,
        max_length=settings.max_text_length,
        notes=dataset.notes,
    )
