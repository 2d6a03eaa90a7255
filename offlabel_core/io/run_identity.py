"""The settings, data and code that determine a run's results."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias

from offlabel_core.io import files
from offlabel_core.io.hashing import hash_packages
from offlabel_core.settings import Settings, get_varying_fields

# Each value is one `Settings` or a sweep. A key that ends in "_" is a prefix of its fields' names.
SettingsGroups: TypeAlias = Mapping[str, Settings | Sequence[Settings]]


@dataclasses.dataclass(frozen=True)
class RunIdentity:
    """What must match for a stored run to be resumed, as JSON values by name.

    Attributes:
      settings: the experiment's name, the settings that affect results, and the data's digests.
      limits: the extendable settings, which may increase. None means that the run chooses.
      code: digests of the source code.
    """

    settings: dict[str, Any]
    limits: dict[str, Any]
    code: dict[str, str]

    @classmethod
    def from_settings(
        cls,
        experiment: str,
        groups: SettingsGroups,
        data_digests: Mapping[str, str],
        packages: Sequence[str],
        estimator_digest: str | None = None,
    ) -> Self:
        """Builds the identity of a run of `experiment`.

        Args:
          groups: the run's settings.
          data_digests: a digest of each input, by a name for error messages.
          packages: the top-level packages that the run uses besides `offlabel_core`.
          estimator_digest: a digest of the source of an estimator defined outside `packages`.
        """
        settings: dict[str, Any] = {"experiment": experiment}
        limits: dict[str, Any] = {}
        for key, group in groups.items():
            configs = group if isinstance(group, Sequence) else [group]
            prefix = key if key.endswith("_") else ""
            varying_fields = get_varying_fields(configs)
            for field in dataclasses.fields(configs[0]):
                if field.metadata.get("affects_result", True):
                    values = [getattr(config, field.name) for config in configs]
                    target = limits if field.metadata.get("extendable") else settings
                    target[prefix + field.name] = (
                        values if field.name in varying_fields else values[0]
                    )
        code = {"offlabel": hash_packages(["offlabel_core", *packages])[:16]}
        if estimator_digest:
            code["the estimator"] = estimator_digest
        return cls(*json.loads(files.to_json([settings | dict(data_digests), limits, code])))

    def describe_setting_changes(self, stored: Mapping[str, Any]) -> list[str]:
        """Returns a phrase for each setting or limit that rules out resuming from `stored`."""

        def is_compatible(name: str, value: Any) -> bool:
            if name in self.limits:
                return None in (stored[name], value) or value >= stored[name]
            return value == stored[name]

        return [
            f"{name} was {stored[name]} and is now {value}"
            for name, value in (self.settings | self.limits).items()
            if name in stored and not is_compatible(name, value)
        ]

    def find_changed_code(self, stored: Mapping[str, str]) -> list[str]:
        """Returns the names of the source digests that differ from those in `stored`."""
        return [name for name, digest in self.code.items() if stored.get(name) != digest]
