"""What a user can say about a file, where guessing would not be safe."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

from hopbench.errors import InputError, flag, one_of, quote, whole_number

LAYOUTS = ("edges", "triples", "metis")
SEPARATOR_NAMES = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
_CHOICES = {"layout": LAYOUTS, "decimal": ("point", "comma"), "dates": ("day-first", "month-first")}
_COLUMNS = ("src", "dst", "relation", "weight", "time")
_SWITCHES = ("header", "comments", "text_ids", "undirected", "cache")
# These apply to a graph from any format.
_GENERAL = ("undirected", "feature_width", "cache")

Column = str | int  # a name, or a position from 1


@dataclass(frozen=True)
class ReadOptions:
    """One field a flag, as docs/files.md lists them. None leaves a choice to the reader."""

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
            if (given := getattr(self, name)) is not None:
                one_of(flag_name(name), given, choices)
        for name in _SWITCHES:
            if (given := getattr(self, name)) is not None or name not in ("header", "comments"):
                flag(name, given)
        for first, second in (("src", "dst"), ("src_type", "dst_type")):
            if (getattr(self, first) is None) != (getattr(self, second) is None):
                raise InputError(f"{flag_name(first)} and {flag_name(second)} go together: give both")
        for given in (self.src_type, self.dst_type):
            if given is not None and not (isinstance(given, str) and given and given.isprintable()):
                raise InputError(f"a node type must be a name, such as user, not {quote(given)}")
        if self.separator is not None and not _is_separator(self.separator):
            names = ", ".join(SEPARATOR_NAMES)
            raise InputError(f"--separator must be one punctuation mark, or {names}, not {quote(self.separator)}")
        if self.layout == "triples" and {"src", "relation"} & self.columns().keys():
            raise InputError("--layout triples chooses the columns itself: leave it out, and give --relation")
        if self.feature_width is not None:
            whole_number("--feature-width", self.feature_width, 1, 1 << 20)
        self.columns()

    def columns(self) -> dict[str, Column]:
        """The columns that were chosen, by the field that each is for."""
        given = {name: getattr(self, name) for name in _COLUMNS}
        return {name: as_column(flag_name(name), own) for name, own in given.items() if own is not None}

    def flags(self) -> dict[str, str]:
        """The choices that were made, each as it is written on a command line."""
        made = {}
        for field in fields(ReadOptions):
            if (value := getattr(self, field.name)) != field.default:
                is_switch = field.name in _SWITCHES
                word = flag_name(field.name if value or not is_switch else f"no_{field.name}")
                made[field.name] = word if is_switch else f"{word}={value}"
        return made

    def allow_only(self, allowed: Iterable[str], reason: str) -> None:
        """Refuse any other choice, which would have no effect."""
        for name, text in self.flags().items():
            if name not in allowed:
                raise InputError(f"{reason}, so {text.partition('=')[0]} does not apply: leave it out")

    def allow_general_and(self, allowed: Iterable[str], reason: str) -> None:
        self.allow_only((*_GENERAL, *allowed), reason)


def flag_name(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def as_column(flag: str, given: object) -> Column:
    if isinstance(given, str) and not (given.isascii() and given.strip().isdigit() and len(given) < 20):
        return given
    return whole_number(f"{flag}, as a position,", int(given) if isinstance(given, str) else given, 1)


def _is_separator(given: object) -> bool:
    return isinstance(given, str) and (given in SEPARATOR_NAMES or (len(given) == 1 and given in "\t !$&*+,:;=@^|~"))
