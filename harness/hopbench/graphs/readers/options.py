"""What a user can say about a file, where guessing would not be safe."""

from dataclasses import dataclass

from hopbench.errors import InputError, flag, one_of, whole_number

LAYOUTS = ("edges", "triples")


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a choice to the reader. `weight` and `time` are columns: by name, or by position from 1."""

    layout: str | None = None
    header: bool | None = None
    text_ids: bool = False
    weight: str | int | None = None
    time: str | int | None = None

    def __post_init__(self) -> None:
        if self.layout is not None:
            one_of("layout", self.layout, LAYOUTS)
        if self.header is not None:
            flag("header", self.header)
        flag("text_ids", self.text_ids)
        self.value_columns()

    def value_columns(self) -> dict[str, str | int]:
        """The columns that were chosen, by the field that each is for."""
        columns: dict[str, str | int] = {}
        for field, given in (("weight", self.weight), ("time", self.time)):
            if isinstance(given, str) and not (given.isascii() and given.strip().isdigit() and len(given) < 20):
                columns[field] = given
            elif given is not None:
                columns[field] = whole_number(
                    f"--{field}, as a position,", int(given) if isinstance(given, str) else given, 1
                )
        return columns

    def flags(self) -> dict[str, str]:
        """The choices that were made, each as it is written on a command line."""
        made = {"layout": f"--layout={self.layout}"} if self.layout else {}
        made |= {} if self.header is None else {"header": "--header" if self.header else "--no-header"}
        made |= {"text_ids": "--text-ids"} if self.text_ids else {}
        return made | {field: f"--{field}={column}" for field, column in self.value_columns().items()}

    def allow_only(self, allowed: tuple[str, ...], reason: str) -> None:
        """Refuse any other choice, which would have no effect."""
        for name, text in self.flags().items():
            if name not in allowed:
                raise InputError(f"{reason}, so {text.partition('=')[0]} does not apply: leave it out")
