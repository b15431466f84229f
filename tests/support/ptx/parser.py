"""Reads the text of a PTX module that holds one kernel."""

import re
from dataclasses import dataclass

# Comments, the directives that end with their line, and the braces that only scope an inline asm's names.
_NOISE = re.compile(r"//.*|^\s*\.(?:loc|file|pragma)\b.*$|^\s*[{}]\s*$", re.MULTILINE)
_STATEMENT = re.compile(r"(?P<label>[$\w]+):|(?P<text>[^;\s][^;]*);")
_INSTRUCTION = re.compile(r"(?:@(?P<guard>!?[%\w]+) )?(?P<opcode>[\w.:]+) ?(?P<operands>.*)")
# A vector in braces, an address in brackets, or a single value.
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,\s]+")


@dataclass(frozen=True)
class Parameter:
    name: str
    bits: int
    is_pointer: bool


@dataclass(frozen=True)
class Label:
    name: str


@dataclass(frozen=True)
class Instruction:
    """`@%p1 ld.global.b64 %rd2, [%rd1];` has the guard `%p1`, the name `ld`, and the modifiers `global` and `b64`."""

    guard: str | None
    name: str
    modifiers: list[str]
    operands: list[str]
    text: str


@dataclass(frozen=True)
class Entry:
    name: str
    parameters: list[Parameter]
    body: list[Label | Instruction]


def parse(ptx):
    signature, _, rest = ptx.partition(".entry")[2].partition("{")
    body = _NOISE.sub("", rest.partition(".section")[0])
    statements = (_statement(match) for match in _STATEMENT.finditer(body))
    return Entry(
        name=signature.partition("(")[0].strip(),
        parameters=[
            Parameter(name, int(bits), ".ptr" in attributes)
            for bits, attributes, name in re.findall(r"\.param \.\w(\d+)(.*) (\w+)", signature)
        ],
        body=[statement for statement in statements if statement],
    )


def _statement(match):
    """A label, an instruction, or None for a declaration."""
    if match["label"]:
        return Label(match["label"])
    text = " ".join(match["text"].split()).lstrip("{} ")
    if text.startswith("."):
        return None
    parts = _INSTRUCTION.fullmatch(text)
    name, *modifiers = parts["opcode"].split(".")
    return Instruction(parts["guard"], name, modifiers, _OPERAND.findall(parts["operands"]), text)


def elements(operand):
    """The values of a vector such as `{%r1, %r2}`, or a single value as a list of one."""
    return [element.strip() for element in operand.strip("{}").split(",")]


def address(operand):
    """The base and the byte offset of `[%rd1 + 8]`."""
    base, _, offset = operand.strip("[]").partition("+")
    return base.strip(), int(offset or 0)
