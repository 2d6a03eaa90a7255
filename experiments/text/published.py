"""The results that Neekhara et al. (2019) report. Accuracies are in percent."""

from typing import NamedTuple


class Attack(NamedTuple):
    """A victim, given by its architecture and original task, and the task of the program."""

    architecture: str
    original_task: str
    adversarial_task: str

    def __str__(self) -> str:
        return f"{self.architecture} {self.original_task} ← {self.adversarial_task}"


# Classes, training rows, test rows, vocabulary size, mean length.
TABLE_1 = {
    "names18": (18, 115_028, 28_758, 90, 7.1),
    "names5": (5, 3632, 909, 66, 6.5),
    "questions": (6, 4361, 1091, 1205, 11.2),
    "arabic": (2, 1600, 400, 955, 9.7),
    "imdb": (2, 25_000, 25_000, 10_000, 246.8),
}

TABLE_2 = {
    "names18": {"lstm": 97.84, "bilstm": 97.84, "cnn": 97.88, "cnn1": 74.04},
    "names5": {"lstm": 99.88, "bilstm": 99.88, "cnn": 99.77, "cnn1": 71.51},
    "questions": {"lstm": 96.70, "bilstm": 98.25, "cnn": 98.07, "cnn1": 83.77},
    "arabic": {"lstm": 87.25, "bilstm": 88.75, "cnn": 88.00, "cnn1": 74.75},
    "imdb": {"lstm": 86.83, "bilstm": 89.43, "cnn": 90.02, "cnn1": 83.32},
}

# Black box, white box, and white box on an untrained victim.
TABLE_3 = {
    Attack("lstm", "questions", "names5"): (80.96, 97.03, 44.33),
    Attack("lstm", "questions", "arabic"): (73.50, 87.50, 50.00),
    Attack("lstm", "names18", "questions"): (68.56, 95.23, 28.23),
    Attack("lstm", "names18", "arabic"): (83.00, 84.75, 51.50),
    Attack("lstm", "imdb", "arabic"): (80.75, 88.25, 50.50),
    Attack("bilstm", "questions", "names5"): (93.51, 99.66, 63.14),
    Attack("bilstm", "questions", "arabic"): (81.75, 83.50, 70.00),
    Attack("bilstm", "names18", "questions"): (94.96, 97.15, 80.01),
    Attack("bilstm", "names18", "arabic"): (78.75, 84.25, 69.25),
    Attack("bilstm", "imdb", "arabic"): (83.25, 86.75, 84.00),
    Attack("cnn", "questions", "names5"): (88.90, 99.22, 93.06),
    Attack("cnn", "questions", "arabic"): (82.25, 87.25, 76.25),
    Attack("cnn", "names18", "questions"): (71.03, 97.61, 33.45),
    Attack("cnn", "names18", "arabic"): (80.75, 86.50, 60.00),
    Attack("cnn", "imdb", "arabic"): (84.00, 87.00, 84.25),
}
