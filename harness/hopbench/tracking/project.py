"""A project that is tracked: its repository, and its settings from `[tool.hopbench]` of its pyproject.toml."""

import os
import re
import tomllib
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hopbench.backends.registry import ENTRY_POINTS
from hopbench.conformance import suite
from hopbench.tracking.cells import CellSettings, matrix_of
from hopbench.tracking.default_cells import DEFAULT_CELLS
from hopbench.tracking.git import Repository
from hopsampler.errors import InputError, listing, quote
from hopsampler.graph.builtin import parse_name

_FILE_BACKEND = re.compile(r"(?P<file>.*?\.py)(?P<rest>:\w+.*)", re.DOTALL)
# The interpreter in NAME=PYTHON, if it is given as a path.
_INTERPRETER = re.compile(r"(?P<before>(.*\.py:\w+)?[^=]*=)(?P<path>[^=].*/.*|.?/.*)", re.DOTALL)

_Fraction = Annotated[float, Field(ge=0, lt=100)]


class Settings(BaseModel):
    """docs/reference/tracking.md describes each."""

    model_config = ConfigDict(extra="forbid", strict=True, alias_generator=lambda name: name.replace("_", "-"))

    backend: str | None = None
    build: str | None = None
    path: list[str] | None = None
    checks: list[str] | None = None
    threshold: _Fraction | None = None
    count_threshold: _Fraction | None = None
    cells: dict[str, dict[str, Any]] = DEFAULT_CELLS


@dataclass(frozen=True)
class Project:
    folder: Path  # the one that holds its pyproject.toml
    settings: Settings
    is_configured: bool  # whether there is a `[tool.hopbench]`
    entry_points: tuple[str, ...]  # the backends that its pyproject.toml registers
    name: str = ""  # of its distribution

    @classmethod
    def around(cls, start: Path) -> "Project":
        """The nearest folder with a `[tool.hopbench]`, or else with a pyproject.toml, or else the repository's root."""
        start = start.resolve()
        folders = [start, *start.parents]
        root = next((folder for folder in folders if (folder / ".git").exists()), start)
        projects = [cls._read(folder) for folder in folders[: folders.index(root) + 1] if _has_pyproject(folder)]
        configured = [project for project in projects if project.is_configured]
        return next(iter(configured or projects), cls(root, Settings(), False, ()))

    @classmethod
    def _read(cls, folder: Path) -> "Project":
        path = folder / "pyproject.toml"
        try:
            document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            table = document.get("tool", {}).get("hopbench")
            entry_points = tuple(document.get("project", {}).get("entry-points", {}).get(ENTRY_POINTS, {}))
            settings = Settings.model_validate({} if table is None else table)
            return cls(
                folder, settings, table is not None, entry_points, str(document.get("project", {}).get("name", ""))
            )
        except ValidationError as error:
            raise InputError(f"{path}: {_explained(error)}") from None
        except (ValueError, AttributeError, TypeError) as error:
            raise InputError(f"{path} is not a valid pyproject.toml ({error}): correct it") from None

    @cached_property
    def repository(self) -> Repository:
        return Repository.around(self.folder)

    def installed_files(self) -> set[Path]:
        """Those of a copy of the project that is installed beside hopbench, without the hooks of an editable one."""
        try:
            files = distribution(self.name).files or []
        except (PackageNotFoundError, ValueError):
            return set()
        return {Path(str(file.locate())).resolve() for file in files if "editable" not in file.name}

    def backend(self, given: str | None = None, relative_to: Path | None = None) -> str:
        """The backend as a copy of the project names it. Paths in `given` are relative to `relative_to`."""
        if given is None:
            given, relative_to = self.settings.backend or self._only_entry_point(), None
        start = relative_to or self.folder
        if interpreter := _INTERPRETER.fullmatch(given):
            given = interpreter["before"] + os.path.abspath(start / os.path.expanduser(interpreter["path"]))
        if parts := _FILE_BACKEND.fullmatch(given):
            path = (start / os.path.expanduser(parts["file"])).resolve()
            is_versioned = path.is_relative_to(self.folder) or path.is_relative_to(self._root_or_folder)
            return (os.path.relpath(path, self.folder) if is_versioned else str(path)) + parts["rest"]
        return given

    @property
    def _root_or_folder(self) -> Path:
        return next((folder for folder in self.folder.parents if (folder / ".git").exists()), self.folder)

    def _only_entry_point(self) -> str:
        if len(self.entry_points) == 1:
            return self.entry_points[0]
        example = listing(self.entry_points) if self.entry_points else "file.py:Class"
        raise InputError(f"no backend is named: add --backend ({example}), or set backend in [tool.hopbench]")

    def cells(self, backend: str) -> list[CellSettings]:
        """The cells of its settings, validated."""
        cells = []
        for name, settings in self.settings.cells.items():
            try:
                if "backend" in settings:
                    raise InputError("a cell has no backend of its own: set it in [tool.hopbench]")
                cells.append(self.located(settings | {"backend": backend}))
            except InputError as error:
                raise InputError(f"[tool.hopbench.cells] {quote(name)}: {error}") from None
        return cells

    def located(self, cell: CellSettings) -> CellSettings:
        """The cell, validated. A graph's file is taken from the working tree, so that all commits do the same work."""
        matrix_of(cell)
        if parse_name(cell["graph"]):
            return cell
        path = self.folder / os.path.expanduser(cell["graph"])
        if not path.exists():
            raise InputError(f"no graph is at {path}: name a built-in one, or a file from the project's folder")
        return cell | {"graph": str(path)}

    def checks(self) -> list[suite.Check]:
        return [] if self.settings.checks == [] else suite.select(tuple(self.settings.checks or ()))


def file_of(backend: str) -> str | None:
    """The file in `file.py:Class`, or None for a backend that is given by name."""
    parts = _FILE_BACKEND.fullmatch(backend)
    return parts["file"] if parts else None


def _has_pyproject(folder: Path) -> bool:
    return (folder / "pyproject.toml").is_file()


def _explained(error: ValidationError) -> str:
    problem = error.errors()[0]
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = ", ".join(str(field.alias) for field in Settings.model_fields.values())
        return f"[tool.hopbench] has no setting {quote(name)}: use {known}"
    return f"[tool.hopbench] {name} is invalid: {problem['msg'].lower()}, not {quote(problem['input'])}"
