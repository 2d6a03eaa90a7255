"""Determines which classes a victim knows, and in which order it returns them."""

import itertools
from collections.abc import Sequence

from offlabel_core.errors import require
from spectral_gan.data.classes import ClassReference, find_class_id
from spectral_gan.data.scenes import Scene
from spectral_gan.victims.blackbox import find_label_class, parse_integer_label


def resolve_victim_classes(
    scene: Scene, references: Sequence[ClassReference] | None, declared_labels: Sequence[str] | None
) -> dict[int, str]:
    """Returns the names of a victim's classes by id, in the order of its probability columns.

    Args:
      references: the user's list of class ids or names, which takes precedence.
      declared_labels: the victim's own `classes_`. If both are None, or these labels do not
        identify classes, the result is the scene's classes in ascending id order.
    """
    if references is not None:
        return _resolve_references(scene, join_split_names(scene, list(map(str, references))))
    if declared_labels is None or _are_placeholders(scene, declared_labels):
        return dict(scene.class_names)
    return _resolve_references(scene, declared_labels)


def join_split_names(scene: Scene, references: Sequence[str]) -> list[str]:
    """Rejoins the class names, such as "corn, no till", that a comma-separated list has split."""
    joined, start = [], 0
    max_part_count = 1 + max(name.count(",") for name in scene.class_names.values())
    while start < len(references):
        stop = min(start + max_part_count, len(references))
        while stop > start + 1:
            if find_class_id(scene.class_names, ",".join(references[start:stop])) is not None:
                break
            stop -= 1
        joined.append(",".join(references[start:stop]))
        start = stop
    return joined


def _are_placeholders(scene: Scene, labels: Sequence[str]) -> bool:
    """Returns whether `labels` only enumerate the scene's classes, as 0, 1, 2 or LABEL_0 do."""
    if len(labels) != len(scene.class_names):
        return False
    are_indices = list(map(parse_integer_label, labels)) == list(range(len(labels)))
    return are_indices or all(find_label_class(scene.class_names, x) is None for x in labels)


def _resolve_references(scene: Scene, references: Sequence[str]) -> dict[int, str]:
    """A class that the scene lacks keeps its id, or gets an unused id if it is given by name."""
    integers = [parse_integer_label(reference) or 0 for reference in references]
    unused_ids = itertools.count(1 + max([*scene.class_names, *integers]))
    class_names: dict[int, str] = {}
    for reference in references:
        class_id = find_label_class(scene.class_names, reference)
        if class_id is None:
            class_id = parse_integer_label(reference)
        if class_id is None:
            class_id, name = next(unused_ids), reference.strip()
            is_repeated = name in class_names.values()
        else:
            name, is_repeated = scene.get_class_name(class_id), class_id in class_names
        require(
            not is_repeated, f"The victim has {name!r} twice; list it once in `victim_classes`."
        )
        class_names[class_id] = name
    return class_names
