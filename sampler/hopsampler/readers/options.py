"""`ReadOptions`: the user's choices about how a file is read, for cases where guessing would be unsafe."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

from hopsampler.errors import InputError, flag, one_of, quote, whole_number

LAYOUTS = ("edges", "triples", "adjacency", "metis")
SEPARATOR_NAMES = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
_SEPARATOR_CHARACTERS = "\t !$&*+,:;=@^|~"
_CHOICES = {"layout": LAYOUTS, "decimal": ("point", "comma"), "dates": ("day-first", "month-first")}
_COLUMN_FIELDS = ("src", "dst", "relation", "weight", "time")
_BOOLEAN_FIELDS = ("header", "comments", "text_ids", "undirected", "cache")
# These booleans may also be None, which lets the reader decide.
_OPTIONAL_BOOLEAN_FIELDS = ("header", "comments")
# These apply to a graph from any format.
_GENERAL_FIELDS = ("undirected", "feature_width", "cache")

Column = str | int  # a name, or a position starting at 1


@dataclass(frozen=True)
class ReadOptions:
    """One field per command-line flag. None lets the reader decide."""

    layout: str | None = None
    header: bool | None = None
    text_ids: bool = False
    weight: Column | None = None
    time: Column | None = None
    src: Column | None = None
    dst: Column | None = None
    relation: Column | None = None
    src_type: str | None = None
    dst_type: str | None = None
    undirected: bool = False
    separator: str | None = None
    comments: bool | None = None
    decimal: str | None = None
    dates: str | None = None
    feature_width: int | None = None
    cache: bool = True

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value is not None:
                one_of(flag_name(name), value, choices)
        for name in _BOOLEAN_FIELDS:
            value = getattr(self, name)
            if value is not None or name not in _OPTIONAL_BOOLEAN_FIELDS:
                flag(name, value)
        for first, second in (("src", "dst"), ("src_type", "dst_type")):
            if (getattr(self, first) is None) != (getattr(self, second) is None):
                raise InputError(f"{flag_name(first)} and {flag_name(second)} go together: give both")
        for node_type in (self.src_type, self.dst_type):
            if node_type is not None and not (isinstance(node_type, str) and node_type and node_type.isprintable()):
                raise InputError(f"a node type must be a name, such as user, not {quote(node_type)}")
        if self.separator is not None and not _is_separator(self.separator):
            names = ", ".join(SEPARATOR_NAMES)
            raise InputError(f"--separator must be up to three marks, or one of {names}, not {quote(self.separator)}")
        if self.layout == "triples" and {"src", "relation"} & self.columns().keys():
            raise InputError("--layout triples chooses the columns itself: remove it, and use --relation instead")
        if self.feature_width is not None:
            whole_number("--feature-width", self.feature_width, 1, 1 << 20)
        self.columns()  # validates the positions

    def columns(self) -> dict[str, Column]:
        """The columns that the user selected, by field name."""
        selected = {name: getattr(self, name) for name in _COLUMN_FIELDS}
        return {name: as_column(flag_name(name), value) for name, value in selected.items() if value is not None}

    def flags(self) -> dict[str, str]:
        """The options that differ from their defaults, by field name, as they are written on a command line."""
        flags = {}
        for field in fields(ReadOptions):  # not `self`: a subclass has more fields
            value = getattr(self, field.name)
            if value == field.default:
                continue
            if field.name in _BOOLEAN_FIELDS:
                flags[field.name] = flag_name(field.name if value else f"no_{field.name}")
            else:
                flags[field.name] = f"{flag_name(field.name)}={value}"
        return flags

    def allow_only(self, allowed: Iterable[str], reason: str) -> None:
        """Reject any option that is set and is not in `allowed`, since it would have no effect."""
        for name, text in self.flags().items():
            if name not in allowed:
                raise InputError(f"{reason}, so {text.partition('=')[0]} does not apply: remove it")

    def allow_general_and(self, allowed: Iterable[str], reason: str) -> None:
        """Like `allow_only`, but also allow the options that apply to every format."""
        self.allow_only((*_GENERAL_FIELDS, *allowed), reason)


def flag_name(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def as_column(option_name: str, value: object) -> Column:
    """Interpret an option's value as a column name or, if it is a number or a string of digits, as a position."""
    if isinstance(value, str):
        is_position = value.isascii() and value.strip().isdigit() and len(value) < 20
        if not is_position:
            return value
        value = int(value)
    return whole_number(f"{option_name}, as a position,", value, 1)


def _is_separator(value: object) -> bool:
    if not isinstance(value, str):
        return False
    return value in SEPARATOR_NAMES or (len(value) in (1, 2, 3) and set(value) <= set(_SEPARATOR_CHARACTERS))
