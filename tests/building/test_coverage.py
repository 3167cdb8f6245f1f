"""Lines that nothing renders or executes, and parameters that nothing reads."""

import json

import pytest

from support.device_packages import FOLDER, write_package
from support.kernel_cases import CONFIG, TEMPLATE, write_kernel

ENTRY = "@compute @workgroup_size(1) fn main() {}\n"

# A line that must be reported ends in DEAD.
JINJA = """\
{% import "lib.jinja" as lib %}
{% if n == 1 %}
const a = 1;
{% elif n == 2 %}
const a = {{ lib.two() }};
{% else %}
// Comments and blank lines do not count.

const a = nonsense; // DEAD
{% include "never.jinja" %} // DEAD
{% endif %}
{% for i in range(0) %}
const b = 1; // DEAD
{% endfor %}
{{ "" }}
{% if n < 0 %}
{{ raise_exception("a guard is meant never to render") }}
{% endif %}
{% set kind %}
f32
{% endset %}
{% if kind | trim == "f32" %}
{{ lib.function(n) }}
{% endif %}
// unused is named only here.
"""
LIBRARY = """\
{% macro two() %}2{% endmacro %}
{% macro function(n) %}
fn f() {
  {% if n > 5 %}
  nonsense(); // DEAD
  {% endif %}
}
{% endmacro %}
{% macro uncalled() %}
const c = 1; // DEAD
{% endmacro %}
"""
GGML = """\
#define LONG 1 + \\
  2
#if n == 1
const a = LONG;
#elif n == 2
const a = 2;
#else
const a = nonsense; // DEAD
#endif
const b = 1; // unused
#ifdef NEVER
#include "never.tmpl" // DEAD
#endif
"""
WESL = """\
@if(n) const a = 1;
@if(n && !n)
const b = nonsense; // DEAD
"""


def write_marked(workspace, files):
    for name, text in files.items():
        workspace.write(name, text.replace(" // DEAD", "").replace("\n", "\r\n"))
    return {
        (name, number)
        for name, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        if line.endswith("DEAD")
    }


def read_lcov(text):
    counts = {}
    for record in text.split("end_of_record\n")[:-1]:
        rows = [row.split(":", 1) for row in record.splitlines()]
        totals, lines = dict(rows), [value.split(",") for key, value in rows if key == "DA"]
        assert int(totals["LF"]) == len(lines)
        assert int(totals["LH"]) == sum(count != "0" for _, count in lines)
        counts |= {(totals["SF"], int(line)): int(count) for line, count in lines}
    return counts


def places(diagnostics):
    return {
        (d["file"], d["line"], d.get("endLine")) for d in diagnostics if d["code"] == "coverage"
    }


@pytest.mark.parametrize(
    ("settings", "files"),
    [
        (
            'template = "k.jinja"\nmatrix.n = [1, 2]',
            {"templates/k.jinja": JINJA + ENTRY, "templates/lib.jinja": LIBRARY},
        ),
        (
            'source = "k.wgsl"\ndialect = "ggml"\nmatrix.n = [1, 2]',
            {"kernels/k.wgsl": GGML + ENTRY},
        ),
        ('source = "k.wesl"\nmatrix.n = [true, false]', {"kernels/k.wesl": WESL + ENTRY}),
    ],
    ids=["jinja", "ggml", "wesl"],
)
def test_unrendered_lines_and_unread_parameters(workspace, settings, files):
    dead = write_marked(workspace, files)
    workspace.write("wgslbuild.toml", f"[kernel.k]\nparams.unused = true\n{settings}\n")
    assert workspace.build("--strict").status == 0

    result = workspace.build("--coverage", "--strict", "--lcov", "lcov.info")
    assert (result.status, set(result.codes)) == (1, {"coverage"})
    counts = read_lcov(workspace.read("lcov.info"))
    assert {place for place, count in counts.items() if not count} == dead
    assert max(counts.values()) == 2
    *gaps, parameter = sorted(places(result.diagnostics), key=lambda place: place[0])
    inside = {(file, line) for file, first, last in gaps for line in range(first, last + 1)}
    assert inside & counts.keys() == dead
    assert parameter[:2] == ("wgslbuild.toml", 2)
    assert places(workspace.build().report["notes"]) == places(result.diagnostics)


@pytest.mark.parametrize(
    ("variants", "flags", "lines"), [(32, [], [2]), (33, [], []), (33, ["-v"], [2])]
)
def test_a_large_project_gets_the_notes_only_when_it_asks(workspace, variants, flags, lines):
    workspace.write(
        "templates/k.jinja",
        "{% if n < 0 %}\nconst b = 1;\n{% endif %}\nconst a = {{ n }};\n" + ENTRY,
    )
    values = list(range(variants))
    workspace.write("wgslbuild.toml", f'[kernel.k]\ntemplate = "k.jinja"\nmatrix.n = {values}\n')
    notes = workspace.build(*flags).report["notes"]
    assert [note["line"] for note in notes if note["code"] == "coverage"] == lines


def test_listed_variants_share_a_note_on_a_parameter(workspace):
    workspace.write("kernels/k.wgsl", "const a = SIZE;\n" + ENTRY)
    variants = [
        {"source": "k.wgsl", "output": f"k{n}.wgsl", "params": {"SIZE": n, "SIZES": 1, "Z": 1}}
        for n in range(3)
    ]
    workspace.write("variants.json", json.dumps(variants))
    workspace.write("wgslbuild.toml", 'dialect = "ggml"\nvariants = ["variants.json"]\n')
    found = workspace.build("--coverage").diagnostics
    assert [(d["message"].split()[0], d.get("hint"), d["notes"]) for d in found] == [
        ("$[0].params.SIZES", "did you mean 'SIZE'?", ["the same goes for 2 more variants"]),
        ("$[0].params.Z", None, ["the same goes for 2 more variants"]),
    ]


def test_a_new_variant_closes_a_gap_and_a_broken_one_hides_none(workspace):
    workspace.write(
        "templates/k.jinja", "{% if 4 // n == 2 %}\nconst a = 1;\n{% endif %}\n" + ENTRY
    )
    for values, codes in (("1", ["coverage"]), ("1, 2", []), ("1, 0", ["template"])):
        workspace.write(
            "wgslbuild.toml", f'[kernel.k]\ntemplate = "k.jinja"\nmatrix.n = [{values}]'
        )
        assert workspace.build("--coverage").codes == codes


def test_unexecuted_lines_of_kernels_and_packages(workspace):
    branches = (
        "  if id.x > 999 {\n    y[0] = 1;\n    return;\n  }\n"
        "  if {{ size }} == 8 {\n    _ = x[0];\n  }\n"
    )
    template = TEMPLATE.replace("  for (", branches + "  for (")
    write_kernel(workspace, template=template, config=CONFIG.replace(", { STEP = 2 }", ""))
    unrendered = "{% if attrs.times > 9 %}\nnonsense;\n{% endif %}\n"
    write_package(workspace, copy=f"y[i] = total[i];\nif i > 9 {{\nreturn;\n}}\n{unrendered}")
    workspace.write("kernels/idle.wgsl", "@compute @workgroup_size(1) fn main() {\n  _ = 1;\n}\n")
    file, copy = "templates/times.wgsl.jinja", f"{FOLDER}/copy.wgsl.jinja"

    def simulate(*arguments):
        return workspace.run("test", "--json", "--engine", "sim", *arguments)

    assert places(simulate().report["notes"]) == {(file, 8, 9)}
    cached = simulate("--coverage", "--lcov", "lcov.info")
    assert places(cached.diagnostics) == {(file, 8, 9), (copy, 8, 8), (copy, 11, 11)}
    assert "no cases for 1 kernel: idle.wgsl" in cached.diagnostics[0]["message"]
    counts = read_lcov(workspace.read("lcov.info"))
    assert [counts[file, line] for line in (1, 7, 8, 9, 11, 12)] == [4, 4, 0, 0, 4, 2]
    assert counts["kernels/idle.wgsl", 2] == 0
    template = workspace.read(file)
    assert (simulate("--lcov", file).status, workspace.read(file)) == (2, template)
    assert places(simulate("times", "--coverage", "--variant", "*_4.wgsl").diagnostics) == set()


def test_a_case_that_was_not_simulated_hides_only_its_own_kernels_lines(workspace):
    template = TEMPLATE.replace("  for (", "  if id.x > 999 {\n    return;\n  }\n  for (")
    other = CONFIG.replace("times", "other")
    write_kernel(workspace, template=template, config=CONFIG + other)
    workspace.write("templates/other.wgsl.jinja", template)
    huge = "def test_huge(params):\n    return times(params, 1) | {'workgroups': [9999, 9999]}\n"
    workspace.write("cases/other.py", workspace.read("cases/times.py") + huge)
    result = workspace.run("test", "--json", "--engine", "sim", "--coverage")
    assert result.counts["skipped"] == 8
    assert places(result.diagnostics) == {("templates/times.wgsl.jinja", 8, 8)}
