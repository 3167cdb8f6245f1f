"""The three settings of the preprocessor, without a build around them."""

import functools
import hashlib
import json
import random

import pytest

import needs
from support.dialects import check_expansion_or_placed_error, damaged, error_of, expand, place_of
from wgslbuild.base.bounds import MAX_RENDERED_CHARACTERS
from wgslbuild.base.diagnostics import InputError, TransientError
from wgslbuild.language.dialects import expanding, find_dialect


def test_every_llama_cpp_variant_matches_its_own_preprocessor():
    variants = json.loads(needs.shared("dialects/llama.cpp.json").read_text())
    folder = needs.llama_cpp_shaders()
    read = functools.cache(lambda name: (folder / name).read_text(encoding="utf-8"))
    assert len(variants) == 764
    for variant in variants:
        expansion = find_dialect("ggml").expand(variant["source"], variant["params"], read)
        lines = [f"{line}\n" for line in expansion.text.split("\n") if line.strip()]
        assert hashlib.sha256("".join(lines).encode()).hexdigest() == variant["sha256"], variant
        assert expansion.warnings == ()


@pytest.mark.parametrize(
    ("dialect", "text", "params", "expected"),
    [
        ("ggml", "a.N // N N2 2N", {"N": 4}, "a.4 // 4 N2 2N\n"),
        ("ggml", "[A][B][C][D]", {"A": True, "B": False, "C": 0.5, "D": " x "}, "[][B][0.5][x]\n"),
        ("ggml", "#define A B\n#define B 1\nA\n#define B 2\nA\n#undef B\nA", {}, "1\n2\nB\n"),
        ("ggml", "#define N 1\nN\n#undef N\nN\n", {"N": 2}, "2\n2\n"),
        ("ggml", "#define N 1\nN\n", {"N": False}, "1\n"),
        ("ggml", "  # define M a \\  \n  b\nM\\\nc\n", {}, "a \n  b\\\nc\n"),
        ("ggml", "#if 0\na\n#elif 1\nb\n#elif 1\nc\n#else\nd\n#endif // x\n", {}, "b\n"),
        ("ggml", "#if 0\n#if 1\na\n#else\nb\n#endif\n#define X 1\n#endif\nX", {}, "X\n"),
        ("ggml", '#ifdef A\n#include "absent"\n#if (\n#endif\n#endif\n', {}, ""),
        ("ggml", "#define A A\nunused\n", {}, "unused\n"),
        ("ggml", "éN", {"N": 1}, "é1\n"),
        ("vello", "#ifdef a\na\n#else\nb\n#endif // a\n", {"a": "text"}, "a\n"),
        ("vello", "#ifndef a\n#enable f16;\n#endif\n// #ifdef\n", {}, "enable f16;\n// #ifdef\n"),
        ("gpp", "A;\n", {"A": "B\n  B", "B": "x "}, "x \n  x ;\n"),
        ("gpp", "#define N 1\nN\n#undef N\nN\n", {"N": 2}, "1\nN\n"),
        ("gpp", "#ifdef A\na\n#elifdef B\nb\n#elifndef C\nc\n#endif\n", {}, "c\n"),
        ("gpp", "#ifdef A\na\n#elifdef B\nb\n#else\nc\n#endif\n", {"B": True}, "b\n"),
        ("gpp", "##x\n #y\néN\n", {"N": 1}, "#x\n #y\néN\n"),
    ],
)
def test_expansion(dialect, text, params, expected):
    assert expand(dialect, {"k.wgsl": text}, **params) == expected


@pytest.mark.parametrize(
    ("dialect", "line", "name", "expected"),
    [
        ("ggml", '#include "lib/a b.tmpl" // why', "lib/a b.tmpl", "x\nx\n"),
        ("gpp", "#include ./lib/a.wgsl", "lib/a.wgsl", "x\nx\n"),
        ("vello", "#import a // why", "shared/a.wgsl", "x\n // why\nx\n // why\n"),
    ],
)
def test_a_file_is_pasted_every_time_from_the_top_folder(dialect, line, name, expected):
    assert expand(dialect, {"sub/k.wgsl": f"{line}\n{line}\n", name: "x"}) == expected


@pytest.mark.parametrize(
    ("condition", "value"),
    [
        *[("UNKNOWN", 0), ("EMPTY", 1), ("SIZE", 32), ("SUM * 2", 6), ("defined SIZE", 1)],
        *[("defined(UNKNOWN) || !defined(EMPTY)", 0), ("1 + 2 * 3 << 1", 14), ("8 - 2 - 1", 5)],
        *[("-7 / 2", -3), ("-7 % 2", -1), ("1 / 0", 0), ("1 % 0", 0), ("!-+1", 0), ("- -2", 2)],
        *[("1 < 2 == 1", 1), ("1 || 0 && 0", 1), ("2 && 3", 1), ("-8 >> 1", -4), ("010", 10)],
        *[("2147483647 + 1 < 0", 1), ("2 >= 2 != (2 <= 1)", 1), ("2 +", 2), ("6 & 1", 6)],
    ],
)
def test_the_value_of_a_condition(condition, value):
    text = f"#define C {condition}\n#if C == {value}\nyes\n#endif\n#if C != {value}\nno\n#endif\n"
    assert expand("ggml", {"k": text}, EMPTY=True, SIZE="32u", SUM="1 + 2") == "yes\n"


def test_a_comment_in_a_condition_divides_as_in_llama_cpp_and_gets_a_warning():
    expansion = find_dialect("ggml").expand("k", {}, {"k": "\n#if 1 // on\nx\n#endif\n"}.get)
    assert expansion.text == "\n"
    assert [(warning.file, warning.line) for warning in expansion.warnings] == [("k", 2)]


def test_one_text_under_changing_defines():
    for params, expected in (
        ({"A": 1}, "1 B 1\n"),
        ({"A": 22}, "22 B 22\n"),
        ({"A": "B", "B": 3}, "3 3 3\n"),
        ({"B": 4}, "A 4 A\n"),
        ({}, "A B A\n"),
    ):
        assert find_dialect("ggml").expand("k", params, lambda _: "A B A\n").text == expected


def test_places_survive_includes_dead_lines_and_macros():
    files = {
        "k.wgsl": '#define LONG one \\\n two\n#if 0\ndead\n#endif\n#include "a"\nLONG T after\n',
        "a": "#ifdef T\n  T inner\n#endif\n",
    }
    assert place_of("inner", "ggml", files, T="vec4<f32>") == ("a", 2, 5)
    assert place_of("f32", "ggml", files, T="vec4<f32>") == ("a", 2, 3)
    assert place_of("two", "ggml", files, T=True) == ("k.wgsl", 7, 1)
    assert place_of("after", "ggml", files, T=True) == ("k.wgsl", 7, 8)
    assert place_of("f16", "vello", {"k": "\n#enable f16;"}) == ("k", 2, 9)


def doubling(count, separator=" "):
    return "".join(f"#define M{n} M{n + 1}{separator}M{n + 1}\n" for n in range(count))


@pytest.mark.parametrize(
    ("dialect", "text", "line", "message"),
    [
        ("ggml", "\n#if 1\n#ifdef A\n#endif\n", 2, "#if is not closed"),
        ("vello", "#ifdef a\n#else\n", 1, "#ifdef is not closed"),
        ("gpp", "x\n#endif\n", 2, "#endif has no #if"),
        ("ggml", "#if 1\n#else\n#elif 1\n#endif\n", 3, "#elif comes after #else"),
        ("ggml", "#if 0\n#pragma once\n#endif\n", 2, "no directive '#pragma'"),
        ("vello", "#define A 1\n", 1, "no directive '#define'"),
        ("gpp", "#exec ls\n", 1, "no directive '#exec'"),
        ("ggml", "#ifdef\n#endif\n", 1, "needs a name"),
        ("vello", "#import\nx", 1, "needs a name"),
        ("ggml", '\n#include "absent"\n', 2, "no file 'absent'"),
        ("vello", "#import absent\n", 1, "no file 'shared/absent.wgsl'"),
        ("ggml", '#include "../k"\n', 1, "leaves its folder"),
        ("gpp", "\n#include k\n", 2, "cycle: k -> k"),
        ("ggml", "#define A B\n#define B A\n\nA\n", 4, "cycle: A -> B -> A"),
        ("ggml", "#define A A + 1\n#if A\n#endif\n", 2, "cycle: A -> A"),
        ("gpp", "#define A A\nA\n", 2, "cycle: A -> A"),
        ("ggml", "#if (1\n#endif\n", 1, "expected ')'"),
        ("ggml", "#if defined()\n#endif\n", 1, "expected a name"),
        pytest.param("ggml", f"#if {'9' * 5000}\n#endif\n", 1, "at most", id="long number"),
        pytest.param("ggml", f"#if {'(' * 5000}\n#endif\n", 1, "nests deeper", id="brackets"),
        pytest.param("ggml", doubling(40) + "M0\n", 41, "8,388,608 characters", id="doubling"),
        pytest.param("ggml", doubling(99) + "M0\n", 100, "deeper than 64", id="deep macros"),
    ],
)
def test_one_placed_error(dialect, text, line, message):
    error = error_of(dialect, {"k": text})
    assert (error.code, error.file, error.line) == ("template", "k", line)
    assert message in error.message


def test_hints_and_parameters():
    assert "vello" in error_of("ggml", {"k": "#import a"}).hint
    assert "'#ifdef'" in error_of("ggml", {"k": "#ifdfe a"}).hint
    assert "'A' must be" in error_of("gpp", {"k": "A"}, A=[1]).message


def test_too_much_text_is_reported_where_the_limit_is_crossed():
    params = dict.fromkeys("ABC", "1," * (MAX_RENDERED_CHARACTERS // 5))
    with pytest.raises(InputError, match="over the limit") as raised:
        find_dialect("ggml").expand("k", params, lambda _: "A\nA\nA\nA\nB\nC\n")
    assert raised.value.diagnostics[0].line == 3


def test_long_but_harmless_input_is_expanded():
    assert expand("ggml", {"k": "#if 1\n" * 5000 + "x\n" + "#endif\n" * 5000}) == "x\n"
    assert expand("ggml", {"k": doubling(60, "+") + "#if M0 == 0\nx\n#endif"}) == "x\n"


def test_includes_are_limited_in_depth_and_time(monkeypatch):
    files = {f"{n}": f'#include "{n + 1}"\n' * 2 for n in range(40)}
    assert "deeper than 32" in error_of("ggml", files).message
    monkeypatch.setattr(expanding, "MAX_RENDER_SECONDS", 0.02)
    with pytest.raises(TransientError, match="over the limit"):
        expand("ggml", files | {"30": ""})


def random_block(rng, dialect, params, depth=0):
    """Source lines, and the lines that they must give."""
    source, expected = [], []
    for _ in range(rng.randint(0, 4)):
        name = rng.choice("ABC")
        if depth < 3 and rng.random() < 0.5:
            test = rng.choice(["ifdef", "ifndef"])
            first, second = (random_block(rng, dialect, params, depth + 1) for _ in range(2))
            source += [f"#{test} {name}", *first[0], "#else", *second[0], "#endif"]
            expected += first[1] if (name in params) == (test == "ifdef") else second[1]
        else:
            number = rng.randrange(1000)
            source.append(f"x{number}({name}, {name}_)")
            value = name if dialect == "vello" else params.get(name, name)
            expected.append(f"x{number}({value}, {name}_)")
    return source, expected


FRAGMENTS = [
    *("#", "\\\n", "\n", '"', "(", ")", "!", "<<", "//", "defined", "A", "é", "\x0c", "\u2028"),
    *("\n#if ", "\n#elif ", "\n#define A ", "\n#define B A", "\n#undef ", "\n#enable ", "\n##"),
    *('\n#include "k"\n', "\n#include shared/a.wgsl\n", "\n#import a", "\n#elifdef B\n"),
]


@pytest.mark.parametrize("dialect", ["ggml", "vello", "gpp"])
def test_fuzz(dialect):
    rng = random.Random(dialect)
    outcomes = set()
    for _ in range(600):
        params = {name: rng.choice(["1", "", "a\nb"]) for name in rng.sample("ABC", 2)}
        source, expected = random_block(rng, dialect, params)
        files = {"k": "\n".join(source), "shared/a.wgsl": "A B"}
        text = check_expansion_or_placed_error(dialect, files, params)
        assert text == "".join(f"{line}\n" for line in expected)
        files["k"] = damaged(rng, files["k"], FRAGMENTS)
        outcomes.add(check_expansion_or_placed_error(dialect, files, params) is None)
    assert outcomes == {True, False}


@pytest.mark.parametrize("dialect", ["ggml", "gpp"])
def test_a_macro_with_parameters_gets_a_warning(dialect):
    files = {"k": "#define N (1)\n#define MAX(a, b) a\nMAX(N, 2)"}
    text, (warning,) = find_dialect(dialect).expand("k", {}, files.get)
    assert (text, warning.line) == ("MAX((1), 2)\n", 2)
    assert "no macros with parameters" in warning.message


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("#elif 4u > 8u", "at 'u'"),
        ("#elif 0x10", "at 'x10'"),
        ("#elif 6 & 1", "at '&'"),
        ("#else if 0", "ignores the condition"),
        ("#ifdef A || B\n#endif", "only the first name"),
        ("#ifdef A||B\n#endif", "all of 'A||B'"),
        ("#ifdef A// why\n#endif", "all of 'A//'"),
        ("#ifndef (A)\n#endif", "all of '(A)'"),
        ("#ifdef !A\n#endif", "all of '!A'"),
        ("#define N=4", "all of 'N=4'"),
        ("#undef N;", "all of 'N;'"),
        ("#elif 8 > 4u", None),
        ("#else // if not", None),
        ("#ifdef A // or B\n#endif", None),
    ],
)
def test_text_that_a_directive_ignores_gets_a_warning(line, message):
    _, warnings = find_dialect("ggml").expand("k", {}, {"k": f"#if 0\n{line}\n#endif"}.get)
    assert [(w.line, message in w.message) for w in warnings] == ([(2, True)] if message else [])


@pytest.mark.parametrize(
    ("dialect", "text", "expected", "warning"),
    [
        ("vello", "#ifdef A // why\na\n#else\nb\n#endif", "b\n", "1: all of 'A // why'"),
        ("vello", "#ifndef A B\na\n#endif", "a\n", "1: all of 'A B'"),
        ("vello", "#ifdef A  \na\n#else // why\n#endif // A", "a\n", None),
        ("vello", "#ifdef A\n#endif a", "", "2: drops the text"),
        ("vello", "a #import s b #import s", "a s\n b s\n\n", None),
        ("vello", "#import s #ifdef B\na\n#endif", "s\n", None),
        ("vello", "a // #import s", "a // #import s\n", None),
        ("vello", "/* #else #import s */", "/* #else #import s */\n", None),
        ("vello", "#ifdef B\na #import s\n#endif", "", "2: keeps the text before"),
        ("vello", "/* see #12 */", "/* see #12 */\n", "1: never gets past '#12'"),
        ("vello", " #enable f16;", " enable f16;\n", "1: as a comment"),
        ("gpp", "#ifdef A // why\na\n#else\nb\n#endif", "b\n", "1: all of 'A // why'"),
        ("gpp", "#ifdef A \na\n#endif", "", "1: all of 'A '"),
        ("gpp", "#undef A // why\nA", "1\n", "1: all of 'A // why'"),
        ("gpp", "#ifdef A\n#endif // A", "", "2: refuses any text"),
        ("gpp", "#ifdef A\n#else x\n#endif  ", "", "2: refuses any text"),
        ("gpp", "#ifdef\tA\n#endif", "", "1: at a tab"),
        ("gpp", "#define N\t2\nN", "2\n", "1: at a tab"),
        ("gpp", "#define N  2 \n(N)", "( 2 )\n", None),
        ("gpp", '#include "shared/s.wgsl"', "s\n", "1: as the file's name"),
        ("gpp", "\nA2 = A;", "\nA2 = 1;\n", "2: 'A' after 'A2'"),
        ("gpp", "#define N A\nA2 = N;", "A2 = 1;\n", "2: 'A' after 'A2'"),
        ("gpp", "#define F FOO\nF F", "FOO FOO\n", "2: 'F' after 'FOO'"),
        ("gpp", "#define A2 2\nA2 A A3\nA\nA3 // A", "2 1 A3\n1\nA3 // 1\n", None),
        ("gpp", "#ifdef B\n#elifdef A\na\n#elifdef C\n#else\n#endif", "a\n", "5: as well as"),
        ("gpp", "#ifdef A\n#ifdef B\n#endif\n#elifdef B\n#else\n#endif", "", "5: as well as"),
        ("gpp", "#ifdef A\na\n#elifdef B\n#else\n#endif", "a\n", None),
    ],
)
def test_the_real_preprocessor_is_followed_or_its_trap_is_named(dialect, text, expected, warning):
    files = {"k": text, "shared/s.wgsl": "s"}
    result, warnings = find_dialect(dialect).expand("k", {"A": 1}, files.get)
    assert result == expected
    line, _, message = (warning or "").partition(": ")
    assert [(str(w.line), message in w.message) for w in warnings] == [(line, True)] * bool(warning)


def test_a_file_that_is_imported_in_the_middle_of_a_line_is_a_fragment(workspace):
    workspace.write("wgslbuild.toml", 'dialect = "vello"')
    workspace.write("kernels/shared/one.wgsl", "const a = 1;")
    workspace.write("kernels/k.wgsl", "@compute @workgroup_size(a) fn main() {} #import one")
    assert workspace.build().diagnostics == []
