"""What the differential test cannot see: places, warnings, includes and bounds."""

import pytest

from support.hub_packages import rendering
from wgslbuild.base.diagnostics import InputError
from wgslbuild.packages.hub.dialect.budget import Budget, step
from wgslbuild.packages.hub.dialect.faults import LimitError, LimitFault

MACROS = "{# helpers #}\n{% macro line(n) %}\n  let a = {{ n + 1 }};\n{% endmacro %}\n"


def fault(text, context=None, includes=None):
    with pytest.raises(InputError) as caught:
        rendering(text, context, includes)
    (found,) = caught.value.diagnostics
    assert found.code == "template"
    return found


@pytest.mark.parametrize(
    ("text", "line", "column", "words"),
    [
        ("a\n  {% if x %}\nb\n", 2, 3, "no {% endif %}"),
        ("{% if x %}\n{% endfor %}", 2, 1, "ends with {% endif %}"),
        ("a\n{{ 1 +\n  nope * 2 }}", 3, 8, "'nope' is not defined"),
        ("  {% set a = 1 %}\n  {% set b = [a][a / 1] %}", 2, 14, "'/' always gives a float"),
        ("{{ 1e3 }}", 1, 5, "no exponent"),
        ("{{ a && b }}", 1, 6, "write 'and'"),
        ("\n{{ 2.5 | round }}", 2, 10, "no filter 'round' for a float"),
        ("{{ x | default }}", 1, 8, "no filter 'default'"),
        ("{{ 'a }}", 1, 4, "never closed"),
        ("x\n{{ a", 2, 1, "never closed"),
        ("{% import 'm' as m %}", 1, 1, "include"),
        ("\n\n{% break %}", 3, 1, "outside any loop"),
        ("{% for i in items %}{% endfor %}", 1, 13, "'items' is not defined"),
        ("\n{{ raise_exception('odd tile') }}", 2, 4, "odd tile"),
        ("{{ strftime_now('%Y') }}", 1, 4, "must not depend on the time"),
    ],
)
def test_faults_are_placed_and_explained(text, line, column, words):
    found = fault(text)
    assert (found.file, found.line, found.column) == ("main.jinja", line, column)
    assert words in f"{found.message} {found.hint}"


@pytest.mark.parametrize(
    "body",
    ["{{ loop.index }}", "{{ m() }}", "{% call m() %}{% endcall %}", "{{ [loop][0].index }}"],
)
def test_loop_is_there_for_whatever_reads_it(body):
    macro = "{% macro m() %}{{ loop.index }}{% endmacro %}"
    assert rendering(macro + "{% for i in [7, 8] %}" + body + "{% endfor %}").text == "12"


def test_a_fault_in_an_included_macro_is_placed_in_its_own_file():
    found = fault('\n{% include "m.jinja" %}\n{{ line(none) }}', includes={"m.jinja": MACROS})
    assert (found.file, found.line, found.column) == ("m.jinja", 3, 16)


def test_rendered_text_leads_back_through_includes_macros_and_loops():
    text = 'first\n  {% include "m.jinja" %}\n  {% for i in [4, 6] %}\n{{ line(i) }} tail\n'
    text += "{% endfor %}"
    result = rendering(text, includes={"m.jinja": MACROS})
    assert result.text == "first\n  let a = 5;\n tail\n  let a = 7;\n tail\n"

    def place(offset):
        return result.source_map().to_source(offset, offset + 1)[:3]

    assert place(result.text.index("irst")) == ("main.jinja", 1, 2)
    assert place(result.text.rindex("a =")) == ("m.jinja", 3, 7)
    assert place(result.text.index("7")) == ("m.jinja", 3, 11)
    assert place(result.text.rindex("tail")) == ("main.jinja", 4, 15)


def test_an_undefined_name_that_prints_as_nothing_is_a_warning():
    result = rendering(
        "{% for i in [1, 2] %}\nconst N = {{ tunables.TLIE }}u;{% endfor %}\n"
        "{{ 'a' if no }}{{ no | default('') }}{{ none }}{% if no %}{{ other }}{% endif %}",
        {"tunables": {"TILE": 4}},
    )
    assert result.text == "const N = u;const N = u;"
    (warning,) = result.warnings
    assert (warning.severity, warning.line, warning.column) == ("warning", 2, 11)
    assert "'tunables.TLIE' is undefined" in warning.message
    assert warning.hint == "did you mean 'TILE'?"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a\n  {% include "x" %}  \nb', "a\nX\nb"),
        ("a {% include 'x' %}\nb", "a X\n\nb"),
        ('{% if false %}{% include "x" %}{% endif %}.', "."),
        ('{% include "lib/one" %}', "two X\n"),
    ],
)
def test_includes_are_pasted_as_text(text, expected):
    files = {"x": "X\n", "lib/one": '{% include "./two" %} {% include "x" %}\n', "lib/two": "two"}
    assert rendering(text, includes=files).text == expected


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("../x", "leaves the package"),
        ("a/../../x", "leaves the package"),
        ("/x", "leaves the package"),
        ("C:\\x", "leaves the package"),
        ("gone", "does not exist"),
        ("main.jinja", "cycle"),
    ],
)
def test_bad_includes_fail_even_in_a_comment(name, words):
    found = fault(f'\n{{# {{% include "{name}" %}} #}}')
    assert found.line == 2
    assert words in found.message


def test_includes_that_double_at_each_level_hit_a_limit():
    files = {f"f{n}": f'{{% include "f{n + 1}" %}}' * 2 for n in range(30)} | {"f30": ""}
    assert "limit of 10,000 includes" in fault('{% include "f0" %}', includes=files).message


@pytest.mark.parametrize(
    "expression",
    ["''.__class__", "s.__len__", "o.__init__", "range.call", "range.__globals__", "s.append"],
)
def test_no_python_attribute_is_reachable(expression):
    text = f"{{{{ {expression} is undefined }}}}"
    assert rendering(text, {"s": [1], "o": {"a": 1}}).text == "true"


def doubling(statement):
    return (
        "{% set ns = namespace(v=['ab']) %}"
        f"{{% for i in range(99) %}}{{% set ns.v = {statement} %}}{{% endfor %}}{{{{ ns.v }}}}"
    )


@pytest.mark.parametrize(
    "text",
    [
        "{% for i in range(100000000000) %}{% endfor %}",
        "{{ range(1 / 0) }}",
        "{{ range(100000000000000000000.0, 100000000000000100000.0) }}",
        "{% set s = range(999999) %}{% for i in s %}{% for j in s %}{% endfor %}{% endfor %}",
        "{% for i in range(9999) %}" + "x" * 9999 + "{% endfor %}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{{ 'a\nb' | indent(9999999999) }}",
        "{% set ns = namespace() %}{% set ns.me = ns %}{{ ns }}",
        "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
        "{{ a" + ".b" * 5000 + " }}",
        "{% if a %}" * 5000 + "{% endif %}" * 5000,
        doubling("ns.v ~ ns.v"),
        doubling("ns.v + ns.v"),
        doubling("[ns.v, ns.v]"),
        doubling("ns.v | string | replace('', ns.v | string)"),
    ],
    ids=lambda text: text[:60],
)
def test_runaways_hit_a_stated_limit(text):
    with pytest.raises(LimitError, match="limit"):
        rendering(text)


def test_time_is_limited_too():
    with pytest.raises(LimitFault, match=r"0\.001 seconds"), Budget(0.001):
        while True:
            step()


def test_long_sums_and_branches_are_not_deep():
    assert rendering("{{ " + " + ".join(["1"] * 3000) + " }}").text == "3000"
    branches = "".join(f"{{% elif n == {n} %}}{n}" for n in range(2000))
    assert rendering(f"{{% if false %}}{branches}{{% endif %}}", {"n": 1999}).text == "1999"
