"""Settings of the text readers."""

import dataclasses

from offlabel_core.settings import Settings, define_setting

MAX_TEXT_LENGTH = 10_000  # tokens


@dataclasses.dataclass(frozen=True)
class DataSettings(Settings):
    """Where the built-in tasks are stored, how they are split, and how user files are read."""

    protocol: str = define_setting(
        "clean",
        "Splits of the paper's five tasks: with no shared texts, or the paper's, which leak "
        "test labels into training.",
        choices=("clean", "paper"),
    )
    data_dir: str | None = define_setting(
        None,
        "Directory or gs:// URL of the built-in data sets; by default data/ in offlabel's cache.",
        affects_result=False,
    )
    text_column: str | None = define_setting(
        None, "Name of the table column with the texts; without a header, its number from 1."
    )
    label_column: str | None = define_setting(
        None, "Name of the table column with the labels; without a header, its number from 1."
    )
    token_level: str | None = define_setting(
        None,
        "Token unit for your own texts; by default word, or character if spaces do not separate "
        "their words.",
        choices=("character", "word"),
    )
    encoding: str = define_setting(
        "utf-8", "Encoding of your own text files, unless they start with a byte-order mark."
    )
    max_text_length: int = define_setting(
        MAX_TEXT_LENGTH,
        "The maximum length of your own texts, in tokens. Longer ones are truncated.",
        at_least=1,
        at_most=MAX_TEXT_LENGTH,
    )
    max_text_megabytes: int = define_setting(
        1024, "The maximum size of a text data set after decompression, in MB.", at_least=1
    )
    exact_labels: bool = define_setting(
        False, "Treat labels that differ only in case or spelling, such as CO and Co, as distinct."
    )


# The fields that have no effect on the built-in tasks.
USER_FILE_SETTINGS = tuple(
    field.name
    for field in dataclasses.fields(DataSettings)
    if field.name not in ("protocol", "data_dir")
)
