"""Settings of the spectral file readers."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict, cast

from offlabel_core.settings import Settings, define_setting


class ReadKeywords(TypedDict, total=False):
    """The fields of `ReadSettings`, as keyword arguments of the functions that read files."""

    as_stored: bool
    no_data: float | None
    unlabelled: int | str | Sequence[int | str] | None
    exact_labels: bool
    table_header: str
    encoding: str


@dataclasses.dataclass(frozen=True)
class ReadSettings(Settings):
    """What a file of spectra or labels does not declare about itself."""

    as_stored: bool = define_setting(
        False, "Keep bad bands and apply no scale factor, for a victim trained on stored numbers."
    )
    no_data: float | None = define_setting(
        None,
        "Stored value that marks a missing measurement, in addition to any that the file "
        "declares. It replaces the default markers, such as -9999 and -32768.",
    )
    unlabelled: tuple[str, ...] | None = define_setting(
        None,
        "Comma-separated label values that mean no class, or 'none' if every value is a class. "
        "By default these are NA, negative values, an outlying 255, and 0 in a label image.",
    )
    exact_labels: bool = define_setting(
        False, "Keep class names that differ only in case or a final full stop as separate classes."
    )
    table_header: str = define_setting(
        "auto",
        "Whether the first row of a table of spectra is a header, if it holds only numbers.",
        choices=("auto", "yes", "no"),
    )
    encoding: str = define_setting(
        "utf-8", "Encoding of tables and ENVI headers that have no byte-order mark."
    )

    def get_read_keywords(self) -> ReadKeywords:
        """Returns this class's own fields as keyword arguments for `load_scene`."""
        names = [field.name for field in dataclasses.fields(ReadSettings)]
        return cast(ReadKeywords, {name: getattr(self, name) for name in names})


def create_read_settings(keywords: ReadKeywords) -> ReadSettings:
    """Returns the settings for `keywords`, whose `unlabelled` may be one value or several."""
    fields: dict[str, Any] = dict(keywords)
    if (unlabelled := keywords.get("unlabelled")) is not None:
        is_single = isinstance(unlabelled, str) or not isinstance(unlabelled, Iterable)
        fields["unlabelled"] = tuple(map(str, [unlabelled] if is_single else fields["unlabelled"]))
    return ReadSettings(**fields)
