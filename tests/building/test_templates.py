"""Templates: variants, what they may print, and faults placed where the user edits."""

import json
import resource

import pytest

import wgslbuild
from support.workspace import kernel

HEAD = "@group(0) @binding(0) var<storage, read_write> data: array<f32>;\n"


def configure(workspace, template, settings=""):
    workspace.write("templates/t.wgsl.jinja", template)
    workspace.write("wgslbuild.toml", f'[kernel.t]\ntemplate = "t.wgsl.jinja"\n{settings}\n')


def place(diagnostic):
    return diagnostic["file"], diagnostic.get("line"), diagnostic.get("column")


def test_matrix_params_exclude_and_default_names(workspace):
    configure(
        workspace,
        "const FAST = {{ fast }};\n" + kernel("{{ gain }}", size="{{ wg }}"),
        "params = { gain = 2.5 }\nmatrix = { fast = [true, false], wg = [1, 64] }\n"
        "exclude = [{ fast = true, wg = 1 }]",
    )
    assert workspace.build().counts["rendered"] == 3
    assert list(workspace.json("digests/kernel-ref-digests.json")) == [
        "t_false_1.wgsl#main",
        "t_false_64.wgsl#main",
        "t_true_64.wgsl#main",
    ]
    assert workspace.read("out/wgsl/t_true_64.wgsl") == "const FAST = true;\n" + kernel("2.5")


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ yes }} {{ not yes }} {{ 1 < 2 }}", "true false true"),
        ("{{ 'a' ~ yes }} {{ yes | string }} {{ [yes, 1] | join(',') }}", "atrue true true,1"),
        (
            "{{ '%s' % yes }} {{ '%s %d' | format(yes, 2) }} {{ '{}'.format(yes) }}",
            "true true 2 true",
        ),
        ("a<b> & \"c\" {{ '<' }}\n", 'a<b> & "c" <\n'),
        ("  {% for i in range(2) %}\n{{ i }}/{{ loop.length }}\n  {% endfor %}\n", "0/2\n1/2\n"),
        ("{{ 'x' if not yes }}{{ missing | default(3) }}{{ missing is defined }}", "3false"),
        ("{{ '{}:{:>3}'.format(1, 2) }} {{ 2 ** 10 }} {{ 'ab' * 2 }}", "1:  2 1024 abab"),
        ("{{ yes | trim }} {{ 'a' | replace('a', yes) }} {{ 12 | center(4) }}", "true true  12 "),
        ("{{ '%(a)s' % {'a': yes} }} {{ '{a}'.format_map({'a': yes}) }}", "true true"),
        ("{{ [{'a': {'b': 1}}] | join(attribute='a.b') }}", "1"),
        ("{{ (dict.fromkeys('hgfedcba').keys() - ['e']) | join }} {{ 5 - 7 }}", "hgfdcba -2"),
    ],
)
def test_printing(workspace, template, text):
    assert wgslbuild.render(workspace.write("t.jinja", template), {"yes": True}) == text


@pytest.mark.parametrize("value", ["none", "range(2) | map('abs')", "namespace()"])
@pytest.mark.parametrize("form", ["(X) | trim", "'%s' % (X)", "'{}'.format(X)"])
def test_pythons_own_text_for_a_value_never_gets_into_a_kernel(workspace, form, value):
    template = workspace.write("t.jinja", "{{ " + form.replace("X", value) + " }}")
    with pytest.raises(wgslbuild.WgslbuildError, match="print"):
        wgslbuild.render(template)


def test_one_variant_cannot_change_the_next(workspace):
    template = "{% do seen.append(n) %}" + kernel("{{ seen | length }}.0 + {{ n }}.0")
    configure(workspace, template, "params = { seen = [] }\nmatrix = { n = [5, 6] }")
    workspace.build()
    assert workspace.read("out/wgsl/t_6.wgsl") == kernel("1.0 + 6.0")


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("{% if kind() == 'f32' %}", "{% else %}\n  let other = 1;\n{% endif %}"),
        ("{% for i in range(count | int) %}", "{% endfor %}"),
        ("  let size = {{ {'f32': 4}[kind()] }};", ""),
    ],
)
def test_a_macro_that_gives_a_value_does_not_move_an_error(workspace, opening, closing):
    values = "{% macro kind() %}f32{% endmacro %}{% set count %}\n{{ 1 }}\n{% endset %}\n"
    body = f"{opening}\n  let a: {{{{ kind() }}}} = nope;\n{closing}\n"
    configure(workspace, values + "@compute @workgroup_size(1) fn main() {\n" + body + "}\n")
    (found,) = workspace.build().diagnostics
    assert place(found) == ("templates/t.wgsl.jinja", 6, 25)


def test_compiler_error_is_placed_through_include_macro_and_loop(workspace):
    workspace.write(
        "templates/lib/store.jinja",
        "{# stores #}\n{% macro store(i) %}\n  // größe 🧮\n"
        "  {% if i == 2 %}\n  data[{{ i * 100 }}] = nope;\n  {% endif %}\n{% endmacro %}\n",
    )
    workspace.write(
        "templates/lib/body.jinja",
        '{% from "./store.jinja" import store %}\n'
        "{% for i in range(4) %}\n{{ store(i) | indent(2) }}\n{% endfor %}\n",
    )
    template = (
        HEAD
        + '@compute @workgroup_size({{ wg }})\nfn main() {\n{% include "lib/body.jinja" %}\n}\n'
    )
    configure(workspace, template, f"matrix = {{ wg = {list(range(1, 41))} }}")

    (found,) = workspace.build().diagnostics
    assert place(found) == ("templates/lib/store.jinja", 5, 25)
    assert (found["code"], found["count"], found["params"]) == ("wgsl", 40, {"wg": 1})
    assert len(set(found["kernels"])) == 40
    assert workspace.run("--engine", "dawn").err == (
        "templates/lib/store.jinja:5:25: error[wgsl]: unresolved value 'nope'\n"
        "    5 |     data[200] = nope;\n"
        "      |                 ^\n"
        "  in: t_1.wgsl (wg = 1), and 39 more: 40 variants in all\n"
    )


@pytest.mark.parametrize(
    ("body", "line", "column"),
    [
        ("  data[0] = {{ 'nope' }};\n", 4, 13),
        ("  data[{{ 0 }}] = {{ 1 }}.0 + nope;\n", 4, 31),
        ("{#\n\n#}\n{%- if true -%}\n\n  data[0] = nope;\n{%- endif %}\n", 9, 13),
        ("{% set b %}\n  data[0] = 1.0;\n  data[1] = nope;\n{% endset %}\n{{ b | trim }}\n", 6, 13),
        ("{% raw %}\n  // {{ }}\n  data[0] = nope;\n{% endraw %}\n", 6, 13),
        (
            "{% macro m() %}\n{{ caller() }}{% endmacro %}\n"
            "{% call m() %}\n_ = nope;\n{% endcall %}\n",
            7,
            5,
        ),
        ("{{ '// a\\n// b\\n' }}\n  data[0] = nope;\n", 5, 13),
        ("{% set s %}abc{% endset %}\n// {{ s | length }}\n  data[0] = nope;\n", 6, 13),
    ],
)
def test_places_in_one_template(workspace, body, line, column):
    configure(workspace, HEAD + "@compute @workgroup_size(1)\nfn main() {\n" + body + "}\n")
    (found,) = workspace.build().diagnostics
    assert place(found) == ("templates/t.wgsl.jinja", line, column)


def test_a_moved_fault_is_placed_again_though_the_text_is_the_same(workspace):
    configure(workspace, kernel("nope"))
    assert workspace.build().diagnostics[0]["line"] == 4
    configure(workspace, "{# a comment #}\n" + kernel("nope"))
    result = workspace.build()
    assert (result.diagnostics[0]["line"], result.counts["validated"]) == (5, 0)


def test_all_faults_are_reported_in_one_run(workspace):
    configure(workspace, kernel("{{ gian }}"), "matrix = { gain = [1, 2] }")
    workspace.write("kernels/a.wgsl", kernel("nope"))
    workspace.write("kernels/b.wgsl", "// caf\xe9\n".encode("latin-1"))
    workspace.write("kernels/c.wgsl", "fn helper() {}\n")
    result = workspace.build()
    assert result.status == 1
    assert [(each["code"], each["file"], each.get("line")) for each in result.diagnostics] == [
        ("wgsl", "kernels/a.wgsl", 4),
        ("input", "kernels/b.wgsl", 1),
        ("input", "kernels/c.wgsl", None),
        ("template", "templates/t.wgsl.jinja", 4),
    ]
    assert result.diagnostics[3]["hint"] == "did you mean 'gain'?"
    assert result.diagnostics[3]["count"] == 2


@pytest.mark.parametrize(
    ("template", "file", "line", "words"),
    [
        ('\n{% include "absent.jinja" %}', "t.wgsl.jinja", 2, "no template 'absent.jinja'"),
        ('{% include "loop.jinja" %}', "", None, "t.wgsl.jinja -> loop.jinja -> t.wgsl.jinja"),
        ('{% include "../wgslbuild.toml" %}', "t.wgsl.jinja", 1, "leaves its folder"),
        ('{% include "bad.jinja" %}', "bad.jinja", 3, "endif"),
        ('{% include "latin.jinja" %}', "latin.jinja", 2, "not valid UTF-8"),
        ("\n\n{{ 1 // 0 }}", "t.wgsl.jinja", 3, "by zero"),
        ("{{ 1 | nofilter }}", "t.wgsl.jinja", 1, "nofilter"),
        ("{{ ''.__class__ }}", "t.wgsl.jinja", 1, "unsafe"),
        ("{{ range }}", "t.wgsl.jinja", 1, "cannot print"),
        ("{{ none }}", "t.wgsl.jinja", 1, "none"),
        ("{{ [1, 2] | random }}", "t.wgsl.jinja", 1, "random"),
        ("\n{{ raise_exception('wg is odd') }}", "t.wgsl.jinja", 2, "wg is odd"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "t.wgsl.jinja", 1, "too deeply"),
    ],
)
def test_template_faults(workspace, template, file, line, words):
    configure(workspace, template)
    workspace.write("templates/loop.jinja", '{% include "t.wgsl.jinja" %}')
    workspace.write("templates/bad.jinja", "\n\n{% endif %}")
    workspace.write("templates/latin.jinja", b"\n\xe9")
    result = workspace.build()
    (found,) = result.diagnostics
    assert result.status == 1
    assert words in found["message"]
    assert found["file"].startswith(f"templates/{file}")
    assert found["line"] == (line or 1)


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))


@pytest.mark.parametrize(
    "template",
    [
        "{{ 'x' * 10**11 }}",
        "{{ 10 ** (10 ** 10) }}",
        "{{ 'x' | center(10**11) }}",
        "{{ 'x'.ljust(10**11) }}",
        "{{ '%99999999999d' % 1 }}",
        "{{ '{:99999999999}'.format(1) }}",
        "{{ ['x' * 10**6] * 10**5 }}",
        "{{ ('x' * 10**6) | replace('x', 'y' * 10**6) }}",
        "{% for a in range(99999) %}" + "x" * 1000 + "{% endfor %}",
        "{% set n = namespace(s='x') %}{% for a in [0]*99 %}{% set n.s = n.s ~ n.s %}{% endfor %}",
        "{% set n = namespace(s=3) %}{% for a in range(99) %}{% set n.s = n.s * n.s %}{% endfor %}",
        "{% set s = [1] %}{% for a in range(99) %}{% do s.extend(s) %}{% endfor %}",
        "{% macro m(n) %}{% if n %}{{ m(n - 1) ~ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
    ],
)
def test_runaway_templates_hit_a_stated_limit_once(workspace, template):
    configure(workspace, template, f"matrix = {{ n = {list(range(500))} }}")
    result = workspace.build(preexec_fn=cap_memory)
    (found,) = result.diagnostics
    assert (result.status, found["code"]) == (1, "template")
    assert "over the limit" in found["message"]


def test_render_prints_the_text_and_nothing_else(workspace):
    workspace.write("templates/part.jinja", "{{ name }}")
    workspace.write("templates/sub/t.wgsl.jinja", '// {% include "part.jinja" %}!')
    workspace.write("context.json", json.dumps({"name": "größe"}))
    result = workspace.run("render", "templates/sub/t.wgsl.jinja", "--context", "context.json")
    assert (result.status, result.out, result.err) == (0, "// größe!", "")

    result = workspace.run("render", "templates/sub/t.wgsl.jinja")
    assert (result.status, result.out) == (1, "")
    assert result.err.startswith("templates/part.jinja:1: error[template]: 'name' is undefined")


@pytest.mark.parametrize("dialect", ["jinja", "hub"])
def test_render_finds_includes_in_the_project_that_is_named(workspace, dialect):
    workspace.write("there/templates/part.jinja", "found")
    template = workspace.write("there/templates/sub/t.wgsl.jinja", '{% include "part.jinja" %}!')
    result = workspace.run("render", template, "-C", "there", "--dialect", dialect)
    assert (result.status, result.out) == (0, "found!")
