import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wgslbuild.language.wgsl.entry_points import EntryPoint, find_entry_points
from wgslbuild.language.wgsl.lexer import (
    plain_code,
    short_code,
    tokenise,
    tokenise_with_offsets,
    without_comments,
)
from wgslbuild.language.wgsl.reflection import reflect_module

PIECES = ["/*", "*/", "//", "/", "*", "\n", " ", "\u2028", "é", "@", "compute", "fn", "a", "{", ";"]


@pytest.mark.parametrize(
    ("text", "blanked"),
    [
        ("a // b\nc", "a     \nc"),
        ("a /* /* b */\n*/ c", "a           \n   c"),
        ("/* // */ a", "         a"),
        ("// /*\na", "     \na"),
        ("/*/ a", "     "),
        ("a / b * c", "a / b * c"),
    ],
)
def test_comments_are_blanked(text, blanked):
    assert without_comments(text) == blanked


@pytest.mark.parametrize("line_break", "\n\v\f\r\x85\u2028\u2029")
def test_every_line_break_ends_a_line_comment(line_break):
    text = f"// note{line_break}@compute{line_break}@workgroup_size(1) fn\u200emain\u200f() {{}}"
    assert [entry.name for entry in find_entry_points(text)] == ["main"]
    assert list(reflect_module(text, {})["entries"]) == ["main"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_blanking_keeps_offsets_and_entry_points_are_where_they_are_said_to_be(text):
    blanked = without_comments(text)
    assert all(
        new == old or (new == " " and old != "\n") for old, new in zip(text, blanked, strict=True)
    )
    for entry in find_entry_points(text):
        assert text.split("\n")[entry.line - 1].startswith(entry.name, entry.column - 1)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PIECES, "\r", "1.5", "::"]), max_size=30).map("".join))
def test_tokens_are_at_their_offsets_and_short_code_keeps_their_places(text):
    tokens, starts, ends = tokenise_with_offsets(plain_code(text))
    assert [text[start:end] for start, end in zip(starts, ends, strict=True)] == tokens
    lines = [
        [line.rstrip() for line in code(text).split("\n")] for code in (plain_code, short_code)
    ]
    assert lines[0] == lines[1]


def test_numbers_are_single_tokens():
    numbers = ["1", "0x1e", "1.e-3f", ".5h", "0x.8p+1f", "0x1.f", "7u", "2e4"]
    assert tokenise("-".join(numbers))[::2] == numbers


def test_both_readers_find_the_same_entry_points():
    text = """/* @compute fn hidden() {} */
@workgroup_size(1) @ compute
fn größe() {}  @vertex fn b() -> @builtin(position) vec4f { return vec4f(); }
fn compute() {} fn fn_() {}
@fragment @diagnostic(off, derivative_uniformity) fn e\u0301() {}"""
    expected = [
        EntryPoint("größe", "compute", 3, 4),
        EntryPoint("b", "vertex", 3, 27),
        EntryPoint("e\u0301", "fragment", 5, 54),
    ]
    assert find_entry_points(text) == expected
    entries = reflect_module(text, {})["entries"]
    assert [(n, e["stage"], e["line"], e["column"]) for n, e in entries.items()] == expected


@pytest.mark.parametrize(
    "text", ["@compute var a: u32; fn b() {}", "@computer fn a() {}", "@compute"]
)
def test_a_stage_attribute_must_be_on_a_function(text):
    assert find_entry_points(text) == []
