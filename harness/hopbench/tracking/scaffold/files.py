"""Rendering the templates, and writing them without replacing anything."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from urllib.parse import urlsplit

import jinja2

from hopbench.backends.backend_info import name_in
from hopbench.backends.environments import PEERS
from hopbench.backends.registry import locate
from hopbench.tracking.project import Project, file_of

# Stands for the address in a workflow if hopbench was not installed from one that GitHub could reach.
SOURCE_VARIABLE = "HOPBENCH_URL"


@dataclass(frozen=True)
class Scaffold:
    project: Project
    backend: str
    head: str | None  # the last commit, if there is one

    def require_backend(self) -> None:
        """Nothing is imported, since the project may not be built yet."""
        name = name_in(self.backend)
        if file := file_of(name):
            name = os.path.join(self.project.folder, file) + name.removeprefix(file)
        if name not in self.project.entry_points:
            locate(name)

    @property
    def reference(self) -> str | None:
        """The last commit, if it has the backend."""
        repository, file, head = self.project.repository, file_of(self.backend), self.head
        if head and file and not os.path.isabs(file):
            return head if repository.has_file(head, (self.project.folder / file).resolve()) else None
        return head

    def write(self) -> Iterator[tuple[Path, str]]:
        """Each file, with what became of it."""
        folder, root = self.project.folder, self.project.repository.root
        templates = {
            folder / "asv.conf.json": "asv.conf.json",
            folder / "benchmarks/__init__.py": "package.py",
            folder / "benchmarks/sampling.py": "suites.py",
            folder / "tests/test_hopbench.py": "tests.py",
            root / ".github/workflows/hopbench.yml": "workflow.yml",
        }
        texts = {path: self._render(template) for path, template in templates.items()}
        for path, text in texts.items():
            if os.path.lexists(path):
                yield path, "kept"
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("x", encoding="utf-8") as file:
                    file.write(text)
                yield path, "wrote"
        if not self.project.is_configured:
            path = folder / "pyproject.toml"
            exists = path.exists()
            with path.open("a", encoding="utf-8") as file:
                file.write(("\n" if exists else "") + self._render("settings.toml"))
            yield path, "added [tool.hopbench] to" if exists else "wrote"

    def _render(self, template: str) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            trim_blocks=True,
            variable_start_string="<<",  # a workflow has braces of its own
            variable_end_string=">>",
        )
        # A JSON string is also one in Python, TOML and YAML.
        environment.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
        project, root = self.project, self.project.repository.root
        is_in_settings = not project.is_configured or project.settings.backend == self.backend
        return environment.get_template(f"{template}.jinja").render(
            name=project.folder.name,
            backend=self.backend,
            # It is spelled out only if the settings, which are left as they are, do not name it.
            own_backend=None if is_in_settings else self.backend,
            reference=self.reference,
            repository=os.path.relpath(root, project.folder),
            folder=os.path.relpath(project.folder, root),
            peer=self.backend if self.backend in PEERS else None,
            is_package=self.backend in project.entry_points,
            source=public_source(),
            source_variable=SOURCE_VARIABLE,
        )


def public_source() -> str | None:
    """The HTTPS address that this hopbench was installed from, as pip takes it. None for any other source."""
    try:
        origin = json.loads(distribution("hopbench").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        return None
    url = urlsplit(origin.get("url", ""))
    if url.scheme != "https" or url.username or url.query:  # these may be secrets
        return None
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{url.geturl()}@{vcs['commit_id']}"
    return str(url.geturl())
