"""Finding WGSL in a host program's strings, by each language's rules."""

import json
import random
import subprocess

import pytest

import needs
from wgslbuild.language.dialects.hosts import host_language
from wgslbuild.language.dialects.hosts.strings import read_host
from wgslbuild.language.dialects.obstacles import UNLISTED_STRING
from wgslbuild.language.dialects.sightings import shaders_in

HEAD = "@compute @workgroup_size(1) fn main() "
K = HEAD + "{}"


def strings(file, text):
    found = read_host(text, host_language(file)).strings
    return {name: string.text for name, string in found.items() if string.entries}


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("a.js", f"export const k = /* wgsl */ `{K}\\n// \\` \\${{x}}`", {"k": K + "\n// ` ${x}"}),
        ("a.js", f"const k = String.raw`{K}//\\n`", {"k": K + "//\\n"}),
        ("a.js", f"f({{ label: 'a', code: '{HEAD}' +\n \"{{}}\" }})", {"code": K}),
        ("a.js", f"const r = /[`'\"]\\/`/g, half = a / 2; let k = `{K}`; b / 3", {"k": K}),
        ("a.js", f"const t = `${{ {{a: `}}`}}.a }}`;\nconst k = `{K}`", {"k": K}),
        ("a.js", f"// `{K}`\n/* '{K}' */", {}),
        ("a.js", "expect(code).toContain('@compute @workgroup_size(64)')", {}),
        ("a.js", "throw new Error('mark it @compute or @vertex, as in fn main() {}')", {}),
        ("a.tsx", f"const p = <p>don't</p>;\nconst k: string = `{K}`", {"k": K}),
        ("a.ts", f"const make = (n = 1, m = 'a') => `{K}`", {"make": K}),
        ("a.mjs", f"function blur() {{ let a = 1; return `{K}` }}", {"blur": K}),
        ("a.js", f"{{ const k = `{K}` }} {{ const K = `{K} ` }}", {"k": K, "K-2": K + " "}),
        ("a.rs", f'const K: &str = r##"{K}//"#\\n"##;', {"K": K + '//"#\\n'}),
        ("a.rs", f'let k = "{HEAD}\\\n     {{\\u{{7_d}}";', {"k": K}),
        ("a.rs", f'fn f<\'a>(c: &\'a u8) {{ \'"\'; /* /* " */ " */ let k = "{K}"; }}', {"k": K}),
        ("a.rs", f'let k = format!(r"{HEAD}{{{{}}}}");', {"k": K}),
        ("a.rs", f'const K: &str = concat!("{HEAD}",\n "{{}}");', {"K": K}),
        ("a.rs", f'/// let k = "{K}";', {}),
        ("a.cpp", f'const char k[] = R"w({K}//)"\\n)w";', {"k": K + '//)"\\n'}),
        (
            "a.HPP",
            f'int n = 1\'000; char q = \'"\';\nauto k = u8"{HEAD}" // c\n "{{\\175";',
            {"k": K},
        ),
        ("a.c", f'#define K "{HEAD}" \\\n "{{}}"', {"K": K}),
        ("a.cc", f'std::string k{{R"({K})"}};', {"k": K}),
        ("a.py", f'k = """\\\n{K}//\\d \\N{{BULLET}}"""', {"k": K + "//\\d \N{BULLET}"}),
        ("a.py", f"k = (\n r'{HEAD}'  # it's\n f'{{{{}}}}')", {"k": K}),
        ("a.py", f'k = "{HEAD}{{{{}}}}"\nprint(k.format())', {"k": K}),
        ("a.py", f'k = \\\n  "{K}"', {"k": K}),
        ("a.py", f'def f():\n    """For example: {K}"""\n    return "{K}"', {"f": K}),
        ("a.py", f'k = "{K}"\n"""A docstring."""', {"k": K}),
    ],
)
def test_the_strings_of_a_file(file, text, expected):
    assert strings(file, text) == expected
    assert [seen.obstacle for seen in shaders_in(file, text)] == [UNLISTED_STRING] * len(expected)


@pytest.mark.parametrize(
    ("file", "text", "why"),
    [
        ("a.js", f"k = `const n = ${{a ? `1` : f({{}})}};{K}`", "(${a ? `1` : f({})})"),
        ("a.js", f"k = common + `{K}`", "(${common})"),
        ("a.js", f"k += `{K}`", "(${k})"),
        ("a.js", f"k = 'const n = ' + size(1) + ';{K}' + a.b", "(${size(1)}, ${a.b})"),
        ("a.js", f"k = `{HEAD}{{ f(); }}`; use(`${{lib}}${{k}}`)", "does not declare f"),
        ("a.js", f"k = `{HEAD}{{ _ = N; }}`.replace('N', n)", "does not declare N"),
        ("a.js", f"k = ['{HEAD}{{', '}}'].join('')", "seems to add to it"),
        ("a.js", "k = ['@vertex', 'fn main() {}'].join(' ')", "from pieces"),
        ("a.js", f"k = `#ifdef A\n#endif\n{K}`", "directives"),
        ("a.js", f"k = `{K}", "never closed"),
        ("a.vue", "k = `@compute // one\n@workgroup_size(1) fn main() {}`", "are not read"),
        ("dist/a.js", f"k = `{K}`", "bundle"),
        ("a.py", f'k = f"const n = {{n // 2:{{w}}}};{HEAD}{{{{}}}}"', "({n // 2:{w}})"),
        ("a.py", f'k = "const n = %d;{K}" % n', "(%d)"),
        ("a.py", f'k = Template("const n = $n;{K}")', "($n)"),
        ("a.py", f'k = """{{% if a %}}{K}{{% endif %}}"""', "Jinja"),
        ("a.rs", f'let k = format!("const n = {{}};{HEAD}{{{{}}}}", n);', "({})"),
        ("a.rs", "let k = wgsl! { let a = 'n; };", "from pieces"),
        ("a.cpp", f'auto k = R"(const n = {{{{n}}}};{K})";', "({{n}})"),
        ("a.cpp", f'auto k = "const n = " STR(N) ";{K}";', "(${STR(N)})"),
        ("a.cpp", f'out << "const n = " << n << ";{K}";', "${n}"),
        ("a.cpp", f'k = std::format("const n = {{}};{HEAD}{{{{}}}}", n);', "({})"),
        ("a.html", f"<script>k = `{K}`</script>", "not read"),
        ("a.wgsl.in", f"const n = @N@;{K}", "(@N@)"),
        ("a.comp", K, "does not end in .wgsl"),
    ],
)
def test_what_is_no_whole_shader_is_unchecked(file, text, why):
    (seen,) = shaders_in(file, "\n" * 2 + text)
    assert why in seen.note(file).message
    assert (seen.line, seen.entries) == (1 if file.endswith((".in", ".comp")) else 3, 1)


@pytest.mark.parametrize(
    "text", [f"k = `// ${{date}}\n{K}`", f"k = `{HEAD}{{ let a = 7 %d; _ = k + typo; }}`; f({{k}})"]
)
def test_a_hole_in_a_comment_or_a_plain_mistake_does_not_hold_a_string_back(text):
    assert [seen.obstacle for seen in shaders_in("a.js", text)] == [UNLISTED_STRING]


COMMON = (
    "a",
    " ",
    "é",
    "//",
    "/*",
    "#",
    "\\\\",
    "\\n",
    "\\t",
    "\\x41",
    "\\u00e9",
    "\\'",
    '\\"',
    "\\\n",
)


def random_literals(openings, pieces):
    rng = random.Random(5)
    for opening in rng.choices(openings, k=300):
        body = "".join(rng.choices((*COMMON, *pieces), k=rng.randrange(12)))
        yield opening + K + body + opening.lstrip("ru").removeprefix("String.raw")


def test_python_agrees():
    for literal in random_literals(
        ["'", '"""', 'r"', "u'''"], ["\\101", "\\a", "\\U0001F600", "{"]
    ):
        assert strings("a.py", f"k = {literal}") == {"k": eval(literal)}, literal


def test_node_agrees():
    pieces = ["\\a", "\\u{1F600}", "\\uD83D\\uDE00", "\\`", "\\${", "$ ", "}"]
    literals = list(random_literals(["'", '"', "`", "String.raw`"], pieces))
    script = f"console.log(JSON.stringify([{','.join(literals)}]))".encode()
    done = subprocess.run([needs.program("node", "nodejs")], input=script, capture_output=True)
    assert [strings("a.js", f"k = {each}")["k"] for each in literals] == json.loads(done.stdout)


@pytest.mark.parametrize("file", ["a.js", "a.py", "a.rs", "a.cpp"])
def test_any_text_can_be_read(file):
    marks = [*"\"'`\\{}()$/*#+\n r", '"""', 'R"(', ')"', "${", "\\u{", "\\ud800", "\\xff", "f", K]
    rng = random.Random(file)
    for _ in range(1500):
        text = "".join(rng.choices(marks, k=rng.randrange(25)))
        for seen in shaders_in(file, text):
            assert 1 <= seen.line <= text.count("\n") + 1
        for string in read_host(text, host_language(file)).strings.values():
            assert string.text.encode()
            assert all(0 <= part.start <= part.end <= len(text) for part in string.parts), text
