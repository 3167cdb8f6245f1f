"""Templates stop at the stated limits and not before, and never print a Python object's address."""

import contextlib
import itertools
import re

import jinja2
import pytest

import wgslbuild
from wgslbuild.language.dialects.jinja import sandbox


@pytest.fixture
def render(workspace):
    return lambda text, **values: wgslbuild.render(workspace.write("t.jinja", text), values)


def test_a_range_may_have_the_stated_number_of_items(render):
    assert render("{{ range(100000) | length }}") == "100000"
    with pytest.raises(wgslbuild.WgslbuildError, match="limit of 100,000 items"):
        render("{{ range(100001) | length }}")


def doubled(step, then):
    """A template that makes `n.a` and `n.b` twice as large sixty times, and then uses them."""
    steps = "".join(step.replace("X", name) for name in ("n.a", "n.b"))
    loop = "{% for i in range(60) %}" + steps + "{% endfor %}"
    return "{% set n = namespace(a=[1], b=[1]) %}" + loop + then


@pytest.mark.parametrize(
    "template",
    [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% macro m(n) %}{% if n %}{{ m(n - 1) ~ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
        "{% set l = [1] %}{% for a in l %}{% do l.append(1) %}{% endfor %}",
        "{% for n in [60] recursive %}{{ loop([n - 1, n - 1]) if n }}{% endfor %}",
        "{{ [1] | slice(10**11) | list | length }}",
        "{{ range(99999) | batch(1) | sum(start=[]) | length }}",
        "{% include 'twice0' %}",
        "{% include 'either0' %}",
        "{% import 'import0' as m %}",
    ],
)
def test_the_deadline_stops_whatever_repeats(workspace, render, monkeypatch, template):
    monkeypatch.setattr(sandbox, "MAX_RENDER_SECONDS", 0.1)
    tags = {"twice": "include 'X'", "either": "include ['X']", "import": "import 'X' as m"}
    for (name, tag), level in itertools.product(tags.items(), range(30)):
        line = "{% " + tag.replace("X", f"{name}{level + 1}") + " %}"
        workspace.write(f"{name}{level}", line * 2 if level < 29 else "")
    with pytest.raises(wgslbuild.WgslbuildError, match=r"over the limit of 0\.1 s"):
        render(template)


@pytest.mark.parametrize(
    "template",
    [
        doubled("{% set X = [X, X] %}", "{{ n.a | tojson }}"),
        doubled("{% set X = (X, X) %}", "{{ n.a == n.b }}"),
        doubled("{% set X = {'l': X, 'r': X} %}", "{{ n.a | pprint }}"),
        doubled("{% set X = dict(l=X, r=X) %}", "{{ n.a in [n.b] }}"),
        doubled("{% set l = [] %}{% do l.append(X), l.append(X) %}{% set X = l %}", "{{ n.a }}"),
        "{{ range(99999) | map('center', 8000000) | list | length }}",
        "{% set l = [] %}{% for i in range(99999) %}{% do l.append('x' * 8000000) %}{% endfor %}",
        "{% set s %}{% for i in range(99999) %}{{ i | center(8000000) }}{% endfor %}{% endset %}",
    ],
)
def test_no_value_outgrows_the_output(render, template):
    with pytest.raises(wgslbuild.WgslbuildError, match=r"over the limit of [\d,]+ characters"):
        render(template)


@pytest.mark.parametrize(
    ("template", "most"),
    [
        ("{{ 2 ** n > 0 }}", 4095),
        ("{{ 3 ** n > 0 }}", 2584),
        ("{{ 2 ** 4000 * 2 ** n > 0 }}", 95),
        ("{{ 2 ** 4095 + 2 ** n > 0 }}", 4094),
        ("{{ range(n) | length }}", 100_000),
        ("{{ 'x' * n }}", 8 * 2**20),
        ("{{ 'x' | center(n) | upper | replace(' ', 'y') }}", 8 * 2**20),
        ("{% macro m() %}{{ 'x' * (n - 1) }}{% endmacro %}{{ m() | trim }}!", 8 * 2**20),
    ],
)
def test_a_limit_holds_exactly(render, template, most):
    assert render(template, n=most)
    with pytest.raises(wgslbuild.WgslbuildError, match=r"limit|too big"):
        render(template, n=most + 1)


def test_includes_nest_to_the_limit_and_no_deeper(workspace, render):
    for level in range(33):
        workspace.write(f"{level}", f"{{% include '{level + 1}' %}}" if level < 32 else "end")
    assert render("{% include '1' %}") == "end"
    with pytest.raises(wgslbuild.WgslbuildError, match="limit of 32"):
        render("{% include '0' %}")


def test_building_a_text_piece_by_piece_is_within_the_limits(render):
    loop = "{% for i in range(10000) %}{% set n.s = n.s ~ '0123456789' %}{% endfor %}"
    assert len(render("{% set n = namespace(s='') %}" + loop + "{{ n.s }}")) == 100_000


def expressions():
    """Ways to hand `x` to something that makes text."""
    for name in sorted(jinja2.Environment().filters.keys() - {"random"}):
        yield from (f"x | {name}", f"[x] | map('{name}') | join", f"'a %s' | {name}(x)")
        yield from (f"['a', 'b'] | {name}(x)", f"'a b' | {name}('a', x)")
    yield from ("'a' | replace(old='a', new=x)", "'%s' % x", "'%r' % (x,)", "'%(a)s' % x")
    yield from ("'{}'.format(x)", "'{!r}'.format(x)", "'{a}'.format_map(x)", "'a' ~ x")
    yield from ("'{0.upper}'.format('a')", "'{0[upper]}'.format('a')", "('a' | e).escape(x)")
    yield from ("('a' | e).replace('a', x)", "('a' | e).join([x])", "('%r'.encode() % x).decode()")


def test_nothing_prints_an_address():
    environment, printed = sandbox.Sandbox(), []
    for expression in expressions():
        tree = sandbox.Metered().visit(environment.parse("{{ " + expression + " }}"))
        template = environment.from_string(tree.set_environment(environment))
        for value in ((n for n in "a"), "a".upper, object()):
            for x in (value, [value], {"a": value}, [("a", value)]):
                environment.reset_budget()
                with contextlib.suppress(Exception):
                    printed.append((expression, template.render(x=x)))
    assert len(printed) > 50
    assert [pair for pair in printed if re.search("0x[0-9a-f]{6}", pair[1], re.IGNORECASE)] == []
