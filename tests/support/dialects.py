"""Running a dialect on files held in a dict."""

import re

import pytest

from wgslbuild.base.diagnostics import InputError
from wgslbuild.language.dialects import find_dialect


def _dialect(dialect):
    return find_dialect(dialect) if isinstance(dialect, str) else dialect


def expand(dialect, files, **params):
    """The text of the first file."""
    return _dialect(dialect).expand(next(iter(files)), params, files.get).text


def error_of(dialect, files, **params):
    with pytest.raises(InputError) as raised:
        expand(dialect, files, **params)
    (diagnostic,) = raised.value.diagnostics
    return diagnostic


def place_of(word, dialect, files, **params):
    """The file, line and column that gave the first `word` in the output."""
    start = expand(dialect, files, **params).index(word)
    source_map = _dialect(dialect).source_map(next(iter(files)), params, files.get)
    return source_map.to_source(start, start + len(word))[:3]


def check_expansion_or_placed_error(dialect, files, params):
    """What holds for any input. Returns the text, if there is one."""
    root = next(iter(files))
    try:
        text = _dialect(dialect).expand(root, params, files.get).text
    except InputError as error:
        (diagnostic,) = error.diagnostics
        assert 1 <= diagnostic.line <= files[diagnostic.file].count("\n") + 2, files
        return None
    position = 0
    for piece in _dialect(dialect).source_map(root, params, files.get).pieces:
        assert piece.start == position, files
        position = piece.end
        if piece.copied:
            source = (files[piece.file] + "\n")[piece.source_start : piece.source_end]
            assert text[piece.start : piece.end] == source, files
    assert position == len(text), files
    return text


def damaged(random, text, fragments):
    """The text with a few tokens dropped, repeated or replaced."""
    tokens = re.findall(r"\w+|\s|.", text) or [""]
    for _ in range(random.randint(1, 3)):
        index = random.randrange(len(tokens))
        tokens[index] = random.choice(["", tokens[index] * 2, *random.sample(fragments, 2)])
    return "".join(tokens)
