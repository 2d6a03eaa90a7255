"""Tasks built from the word and name lists of the Faker package, which need no download."""

import importlib
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

from offlabel_core.errors import require
from reprogramming.data.splits import get_duplicate_key, make_clean_splits, shuffle_texts
from reprogramming.data.task import CHARACTERS, Task, encode_task

_SURNAME_LOCALES = {
    "Croatian": "hr_HR",
    "Dutch": "nl_NL",
    "English": "en_US",
    "Finnish": "fi_FI",
    "French": "fr_FR",
    "German": "de_AT",
    "Indian": "en_IN",
    "Italian": "it_IT",
    "Slovak": "sk_SK",
    "Spanish": "es_ES",
    "Swedish": "sv_SE",
    "Zulu": "zu_ZA",
}
# A task with fewer classes takes the first languages, which are the least similar.
_WORD_LOCALES = {
    "English": "en_US",
    "Polish": "pl_PL",
    "Italian": "it_IT",
    "Dutch": "nl_NL",
    "Czech": "cs_CZ",
    "French": "fr_FR",
}
_MAX_CLASS_SIZE = 900
_MAX_LENGTH = 20


def _build_task(name: str, texts_by_class: Mapping[str, set[str]]) -> Task:
    """Drops texts that belong to several classes, and caps each class so that none dominates."""
    class_counts = Counter(
        key for texts in texts_by_class.values() for key in set(map(get_duplicate_key, texts))
    )
    examples = []
    for label, texts in texts_by_class.items():
        unique_texts = [
            text for text in sorted(texts) if class_counts[get_duplicate_key(text)] == 1
        ]
        examples += [(text, label) for text in shuffle_texts(unique_texts)[:_MAX_CLASS_SIZE]]
    splits = make_clean_splits(examples)
    return encode_task(name, splits, CHARACTERS, max_length=_MAX_LENGTH, notes=["Faker's lists"])


def _load_faker_list(provider: str, locale: str, attribute: str) -> set[str]:
    module = importlib.import_module(f"faker.providers.{provider}.{locale}")
    return set(getattr(module.Provider, attribute))


def _load_surnames_task() -> Task:
    texts_by_class = {
        origin: _load_faker_list("person", locale, "last_names")
        for origin, locale in _SURNAME_LOCALES.items()
    }
    return _build_task("surnames", texts_by_class)


def load_embedded_task(class_count: int) -> Task:
    """Loads the task of identifying a word's language, with `class_count` classes or at most 6."""
    require(class_count >= 2, f"A victim needs at least 2 classes, not {class_count}.")
    texts_by_class = {
        language: {word.lower() for word in _load_faker_list("lorem", locale, "word_list")}
        for language, locale in list(_WORD_LOCALES.items())[:class_count]
    }
    name = "words" if class_count >= len(_WORD_LOCALES) else f"words{class_count}"
    return _build_task(name, texts_by_class)


EMBEDDED_TASKS: dict[str, Callable[[], Task]] = {
    "surnames": _load_surnames_task,
    "words": partial(load_embedded_task, len(_WORD_LOCALES)),
    **{
        f"words{class_count}": partial(load_embedded_task, class_count)
        for class_count in range(2, len(_WORD_LOCALES))
    },
}
