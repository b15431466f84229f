"""`--matrix`: the flags of `hopbench run`, saved in the `[run]` table of a TOML file."""

from pathlib import Path
from typing import Any

import typer

from hopsampler.errors import listing, quote


def read_matrix(context: typer.Context, path: Path | None) -> Path | None:
    """Make the file's values the flags' defaults, so that the command line wins over them."""
    if path is None:
        return None
    from hopsampler.graph.builtin import parse_name
    from hopsampler.readers.config_file import Section, read_toml

    document = read_toml(path)
    section = Section(document.need("run", dict), path, "[run]")
    flags = {parameter.opts[0].removeprefix("--"): parameter for parameter in context.command.params}
    flags = {name: parameter for name, parameter in flags.items() if name not in ("matrix", "resume", "out")}
    defaults: dict[str, Any] = {}
    if "edges" in document.values:  # the file describes a graph too
        defaults[str(flags["graph"].name)] = [str(path)]
    for key, value in section.values.items():
        if (flag := flags.get(key.replace("_", "-"))) is None:
            raise section.error(f"unknown key {quote(key)}: use one of {listing(flags, len(flags))}")
        items = value if isinstance(value, list) and (flag.multiple or key == "time") else [value]
        is_switch = getattr(flag, "is_flag", False)
        allowed_types = (bool,) if is_switch else (str, int, float)
        if not items or any(type(item) not in allowed_types for item in items):
            expected = "true or false" if is_switch else "text or a number"
            raise section.error(f"`{key}` must be {expected}{', or a list of those' if flag.multiple else ''}")
        texts = [str(item) for item in items]
        if key == "graph":
            texts = [name if parse_name(name) else str(section.file(name)) for name in texts]
        defaults[str(flag.name)] = texts if flag.multiple else ",".join(texts)
    context.default_map = defaults
    return path
