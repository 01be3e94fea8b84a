"""Preset, config file and flags, as one ordered list of assignments in which the last wins."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from matrec_dist import files
from matrec_dist.aliases import Setting
from matrec_dist.data.tables import read_toml
from matrec_dist.settings.names import unknown
from matrec_dist.settings.presets import FOLDER, PRESETS

Config = files.Location | Mapping[str, Setting] | None


class Assignment(NamedTuple):
    """One value for one setting."""

    section: str  #: empty for a bare key
    key: str
    value: Setting
    typed: bool = False  #: given as a flag, so that having no effect is a mistake

    @property
    def name(self) -> str:
        return f"{self.section}.{self.key}" if self.section else self.key


def assignment(name: str, value: Setting, typed: bool = False) -> Assignment:
    """An `Assignment` from a dotted name, as it was typed."""
    section, _, key = name.strip().rpartition(".")
    if section.startswith("vary."):
        section, key = "vary", name.removeprefix("vary.")
    return Assignment(section, key if section == "vary" else key.lower().replace("-", "_"), value, typed)


def flatten(table: Mapping[str, Setting], prefix: str = "") -> Iterator[tuple[str, Setting]]:
    """The values in a table and its sections, by their dotted names."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value


def _layer(table: Mapping[str, Setting], typed: bool = False) -> list[Assignment]:
    """Within a layer, a section's own value beats a bare one."""
    items = [assignment(name, value, typed) for name, value in flatten(table) if name != "preset"]
    return sorted(items, key=lambda item: bool(item.section))


def read_config(config: Config) -> Mapping[str, Setting]:
    """The table of a config that is given as a file, as a table or not at all."""
    if isinstance(config, Mapping):
        return config
    return read_toml(files.absolute(config)) if config else {}


def stack(
    default: str, preset: str | None, config: Config, flags: Mapping[str, Setting]
) -> tuple[str, list[Assignment]]:
    """The preset's name, and all the assignments."""
    table = read_config(config)
    name = preset or str(table.get("preset", default))
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    preset_table = read_toml(files.join(FOLDER, f"{name}.toml"))
    return name, _layer(preset_table) + _layer(table) + _layer(flags, typed=True)
