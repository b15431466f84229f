"""What a header's names say about its columns."""

import re
from itertools import product

# The words for an edge's source and destination, the surest first: `start,end,src,dst` has two pairs.
_PAIRS = (
    ("src source", "dst dest destination target tgt"),
    ("src source from origin sender", "dst dest destination target tgt to receiver recipient"),
    ("head", "tail"),
    ("subject", "object"),
    ("follower", "followee followed"),
    ("citing", "cited"),
    ("user customer", "item product movie"),
    ("1 a", "2 b"),
    ("start", "end"),
    ("u", "v i"),
    ("h", "t"),
)
_ID_WORDS = {"node", "vertex", "entity", "id", "name", "index", "idx"}
_VALUE_WORDS = {
    *("time", "timestamp", "ts", "date", "datetime", "day", "month", "year", "when", "created", "updated"),
    *("weight", "rating", "score", "amount", "count", "value", "label"),
}
_RELATION = re.compile(r"(rel|relation|relationship|predicate|etype|edgetype)(id|name|type)?")
_ROW_NUMBER = ("", "id", "index", "row", "edgeid", "unnamed0")


def _words(name: str) -> list[str]:
    """`FromNodeId`, `from_node_id` and `FROMNODEID` all give from, node, id."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", name)]
    return [part for word in words for part in re.split(r"(node|vertex|entity|(?<=..)id$|name$)", word) if part]


def _having(names: list[str], wanted: str) -> list[tuple[int, set[str]]]:
    """The columns whose name has one of these words, each with the other words that say what it holds."""
    found = []
    for word, (column, name) in product(wanted.split(), enumerate(names)):
        if word in (words := _words(name)) and not is_value(name):
            found.append((column, set(words) - {word} - _ID_WORDS))
    return found


def named_ends(names: list[str]) -> list[tuple[int, int]]:
    """The pairs of columns that may be the source and the destination. Several mean that it is not clear."""
    for sources, destinations in _PAIRS:
        matches = product(_having(names, sources), _having(names, destinations))
        pairs = {(source, to): rest for (source, rest), (to, other) in matches if rest == other and source != to}
        if plain := [pair for pair, rest in pairs.items() if not rest]:
            return plain[:1]
        if pairs and sources != "1 a":  # `feature1,feature2` is no pair of ends
            return list(pairs)
    return []


def says_header(fields: list[str]) -> bool:
    """Whether a row of text can only be a header. `a,b` and `user7,item7` could be edges."""
    ends = [_words(fields[column]) for pair in named_ends(fields)[:1] for column in pair]
    numbered = [words for words in ends if {"1", "2", "a", "b"} & set(words) or any(map(str.isdigit, words))]
    return bool(ends) and all(len(words) == 2 and words[0] in ("node", "id", "vertex") for words in numbered)


def named_relation(names: list[str]) -> int | None:
    plain = ["".join(_words(name)) for name in names]
    if {"h", "r", "t"} <= set(plain):
        return plain.index("r")
    return next((column for column, name in enumerate(plain) if _RELATION.fullmatch(name)), None)


def is_value(name: str) -> bool:
    """Whether a column of this name holds times or amounts, and so no nodes."""
    return bool(_VALUE_WORDS & set(_words(name)))


def is_row_number(name: str) -> bool:
    return "".join(_words(name)) in _ROW_NUMBER


def plain_name(name: str) -> str:
    """`Merchant Name`, `merchant_name` and `MERCHANT-NAME` are one name."""
    return re.sub(r"[\s_-]+", " ", name.casefold()).strip()
