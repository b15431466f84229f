"""The interleaved reruns of a history's timed steps, stored as lines of JSON in asv's results folder."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from hopsampler.errors import InputError
from hopsampler.system.files import atomic_write

FORMAT = 1
# asv would try to read a file whose name ends in .json.
FILE_NAME = "reruns.jsonl"

_Ratio = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Versioned(BaseModel):
    format: int


class Rerun(_Versioned):
    format: int = FORMAT
    suite: str
    parameters: dict[str, str]
    cpu: str
    previous: str
    commit: str
    outcome: Literal["slower", "faster", "same", "inconclusive"]
    ratio: tuple[_Ratio, _Ratio, _Ratio] | None = None  # `commit` over `previous`, and the ends of its 95% interval
    note: str = ""

    @property
    def subject(self) -> tuple[object, ...]:
        return self.suite, self.parameters, self.cpu, self.previous, self.commit


def load_reruns(results_folder: Path) -> list[Rerun]:
    """The oldest first."""
    path = results_folder / FILE_NAME
    reruns = []
    for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], 1):
        try:
            if line.strip():
                if (version := _Versioned.model_validate_json(line).format) > FORMAT:
                    raise InputError(f"{path} is in format {version} and this reads {FORMAT}: upgrade hopbench")
                reruns.append(Rerun.model_validate_json(line))
        except ValidationError:
            raise InputError(f"line {number} of {path} is damaged: restore it, or delete that line") from None
    return reruns


def append_rerun(results_folder: Path, rerun: Rerun) -> None:
    path = results_folder / FILE_NAME
    lines = path.read_bytes().splitlines() if path.exists() else []
    with atomic_write(path) as file:
        file.writelines(line + b"\n" for line in [*lines, rerun.model_dump_json().encode()])
