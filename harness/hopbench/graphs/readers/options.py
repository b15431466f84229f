"""What a user can say about a file, where guessing would not be safe."""

from dataclasses import dataclass

from hopbench.errors import flag, one_of

LAYOUTS = ("edges", "triples")


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a choice to the reader."""

    layout: str | None = None
    header: bool | None = None
    text_ids: bool = False

    def __post_init__(self) -> None:
        if self.layout is not None:
            one_of("layout", self.layout, LAYOUTS)
        if self.header is not None:
            flag("header", self.header)
        flag("text_ids", self.text_ids)
