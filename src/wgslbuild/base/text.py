"""Decoding files into normalised text, which is what is hashed and compiled."""

import codecs
import re

from wgslbuild.base.diagnostics import InputError

_SAVE_AS_UTF8 = "save the file as UTF-8"


def split_bom(data: bytes) -> tuple[bytes, str]:
    """The byte-order mark that `data` starts with, if any, and the encoding that follows it."""
    # UTF-32's little-endian mark starts with UTF-16's, so it is tested first.
    for mark, encoding in (
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ):
        if data.startswith(mark):
            return mark, encoding
    return b"", "utf-8"


def normalise_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def decode(data: bytes, file: str) -> str:
    """Decodes UTF-8, or UTF-16 with a byte-order mark, to text with no mark and LF line ends."""
    return normalise_newlines(decode_verbatim(data, file))


def decode_verbatim(data: bytes, file: str) -> str:
    """Decodes as `decode` does, but keeps the line ends."""
    mark, encoding = split_bom(data)
    if encoding.startswith("utf-32"):
        raise InputError("the file is UTF-32", file=file, line=1, hint=_SAVE_AS_UTF8)
    body = data[len(mark) :]
    try:
        text = body.decode(encoding)
    except UnicodeDecodeError as error:
        before = normalise_newlines(body[: error.start].decode(encoding))
        line, column = line_and_column(before, len(before))
        raise InputError(
            f"the file is not valid {encoding.upper()} (byte 0x{body[error.start]:02X})",
            file=file,
            line=line,
            column=column,
            hint=_SAVE_AS_UTF8,
        ) from None
    if "\0" in text:
        raise InputError(
            "the file holds NUL bytes: it is binary, or UTF-16 with no byte-order mark",
            file=file,
            line=line_and_column(text, text.index("\0"))[0],
            hint=_SAVE_AS_UTF8,
        )
    return text


def line_and_column(text: str, offset: int) -> tuple[int, int]:
    """The position of a character, both counted from 1."""
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)


def line_at(text: str, line: int) -> str:
    """The text of a line, or nothing if there is no such line."""
    lines = text.split("\n", line)
    return lines[line - 1] if 0 < line <= len(lines) else ""


def code_span(text: str) -> str:
    """One line of text as a Markdown code span, whatever backticks it contains."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence, padding = "`" * (longest + 1), " " if longest else ""
    return f"{fence}{padding}{text}{padding}{fence}"
