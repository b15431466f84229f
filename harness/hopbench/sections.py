"""`Section`: a table of settings from a TOML or YAML file, whose errors say where in the file they are."""

import codecs
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hopbench.errors import InputError, listing, quote
from hopbench.files import user_path

TOML_FORMAT = 1
_LARGEST = 1 << 20
_KINDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", list: "a list", dict: "a table"}


class Section:
    def __init__(self, values: object, path: Path, place: str = "") -> None:
        self.path, self.where = path, f"{path}{f', {place}' if place else ''}"
        if not isinstance(values, dict):
            raise self.error("this must be a table of settings")
        self.values: dict[Any, Any] = values

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.where}: {problem}")

    def get(self, key: str, *kinds: type) -> Any:
        """None if it is absent."""
        if (value := self.values.get(key)) is not None and type(value) not in kinds:
            raise self.error(f"`{key}` must be {' or '.join(_KINDS[kind] for kind in kinds)}")
        return value

    def need(self, key: str, *kinds: type) -> Any:
        if (value := self.get(key, *kinds)) is None:
            raise self.error(f"`{key}` is missing: add it")
        return value

    def sections(self, key: str) -> list["Section"]:
        """Those in a list."""
        return [Section(own, self.path, f"{key} {number}") for number, own in enumerate(self.get(key, list) or [], 1)]

    def file(self, name: str) -> Path:
        """One that is named here is found from this file's folder."""
        if "\0" in name or not name:
            raise self.error(f"{quote(name)} is no file's name")
        return self.path.parent / user_path(name)

    def allow_only(self, keys: Iterable[str]) -> None:
        if unknown := self.values.keys() - set(keys := list(keys)):
            raise self.error(f"unknown key {quote(min(unknown))}: use one of {listing(keys, len(keys))}")


def read_settings(path: Path) -> str:
    try:
        if not path.is_file() and path.exists():
            raise InputError(f"{path} is a folder, a pipe or a device: name a file")
        with path.open("rb") as file:
            if len(data := file.read(_LARGEST + 1)) > _LARGEST:
                raise InputError(f"{path} is over 1 MB, which no file of settings is: name another")
        text = data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8: save it as that") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> Section:
    """A file that describes a graph, a matrix or both."""
    import tomllib

    text = read_settings(path)
    try:
        top = Section(tomllib.loads(text), path)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    if (version := top.get("format", int) or TOML_FORMAT) > TOML_FORMAT:
        raise InputError(f"{path} is in format {version} and this reads {TOML_FORMAT}: upgrade hopbench")
    top.allow_only(("format", "nodes", "edges", "run"))
    return top
