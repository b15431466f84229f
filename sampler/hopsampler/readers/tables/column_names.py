"""Guesses from the names in a header what the columns hold."""

import re
from itertools import product

# Words for the source and for the destination, most reliable first, since `start,end,src,dst` matches two entries.
_NUMBERED_ENDPOINTS = (("1", "a"), ("2", "b"))
_USERS_AND_ITEMS = (("user", "customer"), ("item", "product", "movie"))
_ENDPOINT_WORDS = (
    (("src", "source"), ("dst", "dest", "destination", "target", "tgt")),
    (
        ("src", "source", "from", "origin", "sender"),
        ("dst", "dest", "destination", "target", "tgt", "to", "receiver", "recipient"),
    ),
    (("head",), ("tail",)),
    (("subject",), ("object",)),
    (("follower",), ("followee", "followed")),
    (("citing",), ("cited",)),
    _USERS_AND_ITEMS,
    _NUMBERED_ENDPOINTS,
    (("start",), ("end",)),
    (("u",), ("v", "i")),
    (("h",), ("t",)),
)
_ID_WORDS = {"node", "vertex", "entity", "id", "name", "index", "idx"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "day", "month", "year", "when", "created", "updated"}
_AMOUNT_WORDS = {"weight", "rating", "score", "amount", "count", "value", "label"}
_VALUE_WORDS = _TIME_WORDS | _AMOUNT_WORDS
# One end may have such a name, and still be of the other's type.
_ROLE_WORDS = set(
    "friend neighbor neighbour partner peer contact counterparty other opponent parent child manager "  # noqa: SIM905
    "left right first second prev next winner loser".split()
)
_DIRECTION_WORDS = {word for pair in _ENDPOINT_WORDS if pair != _USERS_AND_ITEMS for words in pair for word in words}
_RELATION_NAME = re.compile(r"(rel|relation|relationship|predicate|etype|edgetype)(id|name|type)?")
_ROW_NUMBER_NAMES = ("", "id", "index", "row", "edgeid", "unnamed0", "indexlevel0", "nulldaskindex")


def _split_words(name: str) -> list[str]:
    """Split a name into lowercase words: `FromNodeId`, `from_node_id` and `FROMNODEID` all give from, node, id."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", name)]
    return [part for word in words for part in re.split(r"(node|vertex|entity|(?<=..)id$|name$)", word) if part]


def _columns_with(names: list[str], keywords: tuple[str, ...]) -> list[tuple[int, set[str]]]:
    """Find the columns whose name has one of the keywords, and their qualifiers: `src_ip` has the qualifier `ip`."""
    columns = []
    for keyword in keywords:
        for column, name in enumerate(names):
            words = _split_words(name)
            if keyword in words and not is_value_name(name):
                columns.append((column, set(words) - {keyword} - _ID_WORDS))
    return columns


def endpoint_candidates(names: list[str]) -> list[tuple[int, int]]:
    """Return the (source, destination) column pairs that the names suggest. More than one means they are ambiguous.

    The two names must have the same qualifiers, as `src_ip` and `dst_ip` do. A pair without qualifiers wins.
    """
    for endpoint_words in _ENDPOINT_WORDS:
        sources, destinations = (_columns_with(names, keywords) for keywords in endpoint_words)
        qualifiers_by_pair = {}
        for (src, src_qualifiers), (dst, dst_qualifiers) in product(sources, destinations):
            if src != dst and src_qualifiers == dst_qualifiers:
                qualifiers_by_pair[src, dst] = src_qualifiers
        for pair, qualifiers in qualifiers_by_pair.items():
            if not qualifiers:
                return [pair]
        if qualifiers_by_pair and endpoint_words != _NUMBERED_ENDPOINTS:  # `feature1,feature2` are not endpoints
            return list(qualifiers_by_pair)
    return []


def is_clearly_header(fields: list[str]) -> bool:
    """Whether a row of text can only be a header. `node1,node2` is one, but `a,b` and `user7,item7` could be edges."""
    candidates = endpoint_candidates(fields)
    if not candidates:
        return False
    for column in candidates[0]:
        words = _split_words(fields[column])
        is_numbered = any(word in ("a", "b") or word.isdigit() for word in words)
        if is_numbered and not (len(words) == 2 and words[0] in ("node", "id", "vertex")):
            return False
    return True


def may_name_times(source_name: str) -> bool:
    """`start,end` and `from,to` name an edge's ends as often as they name a period."""
    return not {"start", "from"}.isdisjoint(_split_words(source_name))


def numbered_pair(names: list[str], columns: list[int]) -> tuple[int, int] | None:
    """Two of these columns that are named like `person_a` and `person_b`."""
    firsts, seconds = (_columns_with(names, keywords) for keywords in _NUMBERED_ENDPOINTS)
    for (first, first_words), (second, second_words) in product(firsts, seconds):
        if first_words == second_words and first != second and {first, second} <= set(columns):
            return first, second
    return None


def name_two_kinds(src_name: str, dst_name: str) -> bool:
    """Whether the ends are named for two things, as in `userId,movieId`, and not two roles, as in `caller,callee`."""
    src_words, dst_words = (
        {word for word in _split_words(name) if len(word) > 1 and not word.isdigit()} - _DIRECTION_WORDS - _ID_WORDS
        for name in (src_name, dst_name)
    )
    src_words, dst_words = src_words - dst_words, dst_words - src_words
    if not (src_words and dst_words) or _ROLE_WORDS & (src_words | dst_words):
        return False
    return not any(first[:3] == second[:3] for first, second in product(src_words, dst_words))


def relation_column(names: list[str]) -> int | None:
    """Return the first column whose name says that it holds relations."""
    joined_names = ["".join(_split_words(name)) for name in names]
    if {"h", "r", "t"} <= set(joined_names):
        return joined_names.index("r")
    return next((column for column, name in enumerate(joined_names) if _RELATION_NAME.fullmatch(name)), None)


def is_value_name(name: str) -> bool:
    """Whether a column of this name holds times or amounts, and so no node ids."""
    return bool(_VALUE_WORDS & set(_split_words(name)))


def is_row_number_name(name: str) -> bool:
    return "".join(_split_words(name)) in _ROW_NUMBER_NAMES


def normalize_name(name: str) -> str:
    """Make `Merchant Name`, `merchant_name` and `MERCHANT-NAME` compare equal."""
    return re.sub(r"[\s_-]+", " ", name.casefold()).strip()
