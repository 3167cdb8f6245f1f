"""The order of JavaScript's `localeCompare`, whatever this machine's locale.

That is the Unicode root collation: letters first, then accents, then case. It is exact for ASCII
and for accented Latin, Greek and Cyrillic letters. Other scripts follow by code point, which is
stable but can differ from a browser's order.
"""

import functools
import unicodedata

ASCII_ORDER = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789"
_CYRILLIC_ORDER = "абвгґдђеєжзѕиійјклљмнњопрстћуфхцчџшщъыьэюя"
# Combining marks: acute, grave, breve, circumflex, caron, ring, diaeresis, double acute, tilde,
# dot above, stroke, cedilla, ogonek, macron.
_ACCENT_ORDER = (
    "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"
)
# Letters that sort as others with an accent, though Unicode gives them no decomposition.
_DECOMPOSITIONS = {
    "ß": "s\u036fs",
    "æ": "a\u036fe",
    "œ": "o\u036fe",
    "ø": "o\u0338",
    "đ": "d\u0335",
    "ð": "d\u036f",
    "ħ": "h\u0335",
    "ł": "l\u0335",
    "ς": "σ",
}
_ASCII_WEIGHTS = {ord(character): rank for rank, character in enumerate(ASCII_ORDER)} | {
    code: code + 32 for code in range(ord("A"), ord("Z") + 1)
}
_SYMBOLS_START = ASCII_ORDER.index("$")

SortKey = tuple[tuple[float, ...], tuple[int, ...], tuple[int, ...], str]


def sorted_keys(keys: list[str]) -> list[str]:
    if all(map(str.isascii, keys)):
        return sorted(keys, key=lambda key: (key.translate(_ASCII_WEIGHTS), key.swapcase()))
    return sorted(keys, key=_sort_key)


def _sort_key(text: str) -> SortKey:
    elements = [element for character in text for element in _elements(character)]
    letters = tuple(letter for letter, _, _ in elements if letter is not None)
    return letters, tuple(e[1] for e in elements), tuple(e[2] for e in elements), text


@functools.cache
def _elements(character: str) -> tuple[tuple[float | None, int, int], ...]:
    """The letter, accent and case weights of each part of a character."""
    lower = character.lower()
    case = 0 if lower == character else 2
    if lower in _CYRILLIC_ORDER:
        return ((ord("а") + _CYRILLIC_ORDER.index(lower) / 100, 0, case),)
    parts = unicodedata.normalize("NFKD", lower)
    if parts != unicodedata.normalize("NFD", lower):
        case += 1
    spelt = "".join(_DECOMPOSITIONS.get(part, part) for part in parts)
    return tuple(
        (None, _ACCENT_ORDER.find(part) + 1 or ord(part), 0)
        if unicodedata.combining(part)
        else (_letter_weight(part), 0, case)
        for part in spelt
    )


def _letter_weight(character: str) -> float:
    code = ord(character)
    if character.isascii():
        return _ASCII_WEIGHTS.get(code, code)
    if character in _CYRILLIC_ORDER:
        return ord("а") + _CYRILLIC_ORDER.index(character) / 100
    if character.isalnum():
        return code
    return _SYMBOLS_START - 1 + code / 0x110000  # symbols come before digits and letters
