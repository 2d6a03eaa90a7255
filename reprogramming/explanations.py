"""Finds the output tokens that indicate each class. It sends no queries to the victim."""

from collections import Counter, defaultdict

from reprogramming.accuracy import require_matching_classes
from reprogramming.data.task import Split
from reprogramming.programs.program import Program

_MAX_TEXTS = 5000
_MIN_OCCURRENCES = 5
_MIN_CLASS_FRACTION = 0.75


def telling_tokens(program: Program, split: Split) -> dict[str, str]:
    """Returns the class name for each output token that occurs mostly in one class's rewrites.

    A token's frequency in a class is the fraction of that class's rewrites that contain it, so
    class sizes do not matter. One class must have three quarters of the summed frequencies.

    Args:
      program: rewrites the texts.
      split: of the program's task. At most 5,000 evenly spaced texts are used.

    Raises:
      InputError: if `split` has other classes than the program's task.
    """
    require_matching_classes(split, program.label_map.task_classes)
    stride = len(split.labels) // _MAX_TEXTS + 1
    labels, texts = split.labels[::stride].tolist(), split.texts[::stride]
    class_sizes = Counter(labels)
    counts_by_token = defaultdict[str, Counter[int]](Counter)
    for label, rewrite in zip(labels, program.rewrite(texts), strict=True):
        for token in set(program.output_vocabulary.tokeniser.split(rewrite)):
            counts_by_token[token][label] += 1
    class_by_token = {}
    for token, counts in counts_by_token.items():
        frequencies = {label: count / class_sizes[label] for label, count in counts.items()}
        top_label = max(frequencies, key=frequencies.__getitem__)
        is_dominant = frequencies[top_label] >= _MIN_CLASS_FRACTION * sum(frequencies.values())
        if is_dominant and counts[top_label] >= _MIN_OCCURRENCES:
            class_by_token[token] = program.label_map.task_classes[top_label]
    return class_by_token
