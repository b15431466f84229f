"""`--matrix`: the flags of `hopbench run`, saved in the `[run]` table of a TOML file."""

from pathlib import Path
from typing import Any

import typer

from hopbench.errors import listing, quote


def read_matrix(context: typer.Context, path: Path | None) -> Path | None:
    """Make the file's values the flags' defaults, so that the command line wins over them."""
    if path is None:
        return None
    from hopbench.graphs.builtin import parse_name
    from hopbench.sections import Section, read_toml

    top = read_toml(path)
    section = Section(top.need("run", dict), path, "[run]")
    flags = {own.opts[0].removeprefix("--"): own for own in context.command.params}
    flags = {name: own for name, own in flags.items() if name not in ("matrix", "resume", "out")}
    defaults: dict[str, Any] = {"graph": [str(path)]} if "edges" in top.values else {}
    for key, value in section.values.items():
        if (flag := flags.get(key.replace("_", "-"))) is None:
            raise section.error(f"unknown key {quote(key)}: use one of {listing(flags, len(flags))}")
        items = value if isinstance(value, list) and (flag.multiple or key == "time") else [value]
        kinds = (bool,) if getattr(flag, "is_flag", False) else (str, int, float)
        if not items or any(type(own) not in kinds for own in items):
            wanted = (
                "true or false" if kinds == (bool,) else "text or a number" + ", or a list of those" * flag.multiple
            )
            raise section.error(f"`{key}` must be {wanted}")
        texts = list(map(str, items))
        if key == "graph":
            texts = [own if parse_name(own) else str(section.file(own)) for own in texts]
        defaults[str(flag.name)] = texts if flag.multiple else ",".join(texts)
    context.default_map = defaults
    return path
