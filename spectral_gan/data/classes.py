"""Finds a class by its id or its name."""

import re
from collections.abc import Mapping

from offlabel_core.errors import InputError

ClassReference = int | str  # a class id, its decimal spelling, or a class name

_MAX_LISTED_CLASSES = 20


def find_class_id(class_names: Mapping[int, str], reference: ClassReference) -> int | None:
    """Returns the id of the class that `reference` denotes, or None if there is no such class.

    A string is tried as an exact name, then as a name in any letter case, then as an id.

    Raises:
      InputError: several classes have that name.
    """
    if not isinstance(reference, str):
        return int(reference) if reference in class_names else None
    text = reference.strip()
    for normalize in str.strip, str.casefold:
        matches = [i for i, name in class_names.items() if normalize(name) == normalize(text)]
        if len(matches) > 1:
            raise InputError(f"Classes {matches} are all named {text!r}; give a class id.")
        if matches:
            return matches[0]
    return find_class_id(class_names, int(text)) if re.fullmatch(r"[-+]?\d+", text) else None


def resolve_class_id(class_names: Mapping[int, str], reference: ClassReference, owner: str) -> int:
    """Returns the id of the class that `reference` denotes, as `find_class_id` does.

    Raises:
      InputError: there is no such class. The message starts with `owner` and lists the classes.
    """
    class_id = find_class_id(class_names, reference)
    if class_id is None:
        raise InputError(
            f"{owner} has no class {reference}; choose from {format_classes(class_names)}."
        )
    return class_id


def format_classes(class_names: Mapping[int, str]) -> str:
    """Returns ids and names for a one-line message, such as "1 (grass), 2, 3 (soil)"."""
    entries = [
        str(class_id) if name == get_default_class_name(class_id) else f"{class_id} ({name})"
        for class_id, name in class_names.items()
    ]
    if len(entries) > _MAX_LISTED_CLASSES:
        entries[_MAX_LISTED_CLASSES:] = ["..."]
    return ", ".join(entries)


def get_default_class_name(class_id: int) -> str:
    return f"class {class_id}"
