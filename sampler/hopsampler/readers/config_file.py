"""Reads settings from TOML and YAML files, with errors that say where in the file the problem is."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hopsampler.errors import InputError, listing, quote
from hopsampler.system.files import user_path

TOML_FORMAT = 1
_MAX_BYTES = 1 << 20
_TYPE_NAMES = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


class Section:
    """One table of settings. `place` names the table in error messages."""

    def __init__(self, values: object, path: Path, place: str = "") -> None:
        self.path = path
        self.location = f"{path}, {place}" if place else str(path)
        if not isinstance(values, dict):
            raise self.error("this must be a table of settings")
        self.values: dict[Any, Any] = values

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.location}: {problem}")

    def get(self, key: str, *types: type) -> Any:
        """Return an optional setting, or None. It must have one of `types`."""
        value = self.values.get(key)
        if value is not None and type(value) not in types:
            expected = " or ".join(_TYPE_NAMES[allowed] for allowed in types)
            raise self.error(f"`{key}` must be {expected}")
        return value

    def need(self, key: str, *types: type) -> Any:
        """Return a required setting. It must have one of `types`."""
        value = self.get(key, *types)
        if value is None:
            raise self.error(f"`{key}` is missing: add it")
        return value

    def sections(self, key: str) -> list["Section"]:
        """Return the list of tables under `key`, which may be absent."""
        tables = self.get(key, list) or []
        return [Section(table, self.path, f"{key} {number}") for number, table in enumerate(tables, 1)]

    def file(self, name: str) -> Path:
        """Resolve a file name relative to the folder of the settings file."""
        if "\0" in name or not name:
            raise self.error(f"{quote(name)} is not a valid file name")
        return self.path.parent / user_path(name)

    def allow_only(self, keys: Iterable[str]) -> None:
        allowed = list(keys)
        if unknown := self.values.keys() - set(allowed):
            raise self.error(f"unknown key {quote(min(unknown))}: use one of {listing(allowed, len(allowed))}")


def read_settings(path: Path) -> str:
    """Return the text of a settings file, with Unix line endings."""
    try:
        if not path.is_file() and path.exists():
            raise InputError(f"{path} is a folder, a pipe or a device: give a regular file")
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise InputError(f"{path} is over 1 MB, which is too large for a settings file: check the path")
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8: save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_yaml(path: Path) -> Section:
    import yaml

    text = read_settings(path)
    try:
        values = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError, LookupError, AttributeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{path} is not plain YAML: {cause}") from None
    return Section(values, path)


def read_toml(path: Path) -> Section:
    """Read a TOML file that describes a graph, a benchmark matrix or both."""
    import tomllib

    text = read_settings(path)
    try:
        root = Section(tomllib.loads(text), path)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    version = root.get("format", int) or TOML_FORMAT
    if version > TOML_FORMAT:
        raise InputError(f"{path} is in format {version} and this reads {TOML_FORMAT}: upgrade hopbench")
    root.allow_only(("format", "nodes", "edges", "run"))
    return root
