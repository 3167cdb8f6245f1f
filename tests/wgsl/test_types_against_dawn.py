"""Seeded random expressions have the type, phase and value that Dawn gives them.

Dawn names an expression's type when it refuses to add it to a `Probe`.
"""

import random
import re
from collections import Counter

import pytest

from support.wgsl_expressions import LOCALS, PRELUDE, RandomExpressions
from wgslbuild.language.wgsl import calls, texture_overloads, values
from wgslbuild.language.wgsl.layout import VOID
from wgslbuild.language.wgsl.program import analyse

NAMED = re.compile(r"'operator \+ \(Probe, (.*)\)'")
ILL_TYPED = re.compile(r"no matching|invalid vector swizzle|member .* not found|cannot index")


def module(statements, prelude=PRELUDE):
    return f"{prelude} fn f() {{ {LOCALS} {statements} }}"


def dawns_type(dawn, expression, prelude=PRELUDE):
    """The type, `ill typed`, or `None` if Dawn has another objection, such as an overflow."""
    error = dawn.module_error(module(f"_ = Probe() + ({expression});", prelude))
    if named := NAMED.search(error):
        return named[1]
    if "does not return a value" in error:
        return str(VOID)
    return "ill typed" if ILL_TYPED.search(error) else None


def ours(expression, prelude=PRELUDE):
    # Only a `const` leaves an abstract type as it is.
    program = analyse(module(f"const x = {expression};", prelude))
    variable = program.tree.declarations[-1].body.statements[-1]
    return None if program.problems else program.expressions[variable.initialiser]


def assertions(expression, value, type_):
    """Conditions that hold if the expression has the value."""
    if not isinstance(value, values.Numeric) or len(value.components) > 1:
        for place, part in enumerate(values.parts(value)):
            member = type_.members[place] if type_.members else None
            path = f".{member.name}" if member else f"[{place}]"
            yield from assertions(expression + path, part, member.type if member else type_.element)
    elif isinstance(number := value.components[0], float):
        error = {"f16": 4e-3, "f32": 1e-5}.get(value.scalar, 1e-12) * max(abs(number), 0.1)
        yield f"abs({expression} - ({number!r})) <= {error!r}"
    else:
        yield f"{expression} == {str(number).lower()}"


def compare(dawn, generator, expression):
    """Gives Dawn's type, after checking ours against it."""
    expected = dawns_type(dawn, expression)
    if expected is None:
        return None
    typed = ours(expression)
    assert (str(typed.type) if typed else "ill typed") == expected, expression
    if typed is None or typed.type is VOID:
        return expected
    if len(expression) < 90:
        generator.accepted.append(expression)
    is_const = dawn.module_error(module(f"const x = {expression};")) is None
    if not re.search(r"&&|\|\|", expression):  # Dawn overlooks what `false &&` skips
        assert is_const == (typed.phase == "const"), expression
    if typed.phase == "const":
        assert typed.value is not None, expression
        checks = "".join(f"const_assert {c};" for c in assertions("x", typed.value, typed.type))
        error = dawn.module_error(module(f"const x = {expression}; {checks}"))
        assert error is None, (expression, typed.value)
    return expected


@pytest.mark.parametrize("seed", range(2))
def test_operators_constructors_and_accessors(dawn, seed):
    generator = RandomExpressions(random.Random(seed))
    types = Counter(compare(dawn, generator, generator.operation()) for _ in range(1500))
    assert len(types) > 30
    assert 300 < types["ill typed"] < 1200


ON_NUMBERS = sorted(
    name
    for name in calls.BUILTIN_FUNCTIONS
    if not re.match("bitcast|texture|atomic|buffer|arrayLength|subgroupMatrix|workgroupUni", name)
)


def check_function(dawn, generator, name, wanted):
    # Dawn lists the overloads when none matches, which tells how many arguments to try.
    listing = dawn.module_error(module(f"{name}(Probe());"))
    signature = re.search(rf"candidate.*?{name}\((.*?)\)", listing, re.S)[1]
    count = len(re.sub("<[^<>]*>", "", signature).split(",")) if signature.strip() else 0
    matched = 0
    for attempt in range(5000):
        expression = generator.call(name, count)
        # Most attempts fail, so after the first few only the promising ones are tried in full.
        if attempt < wanted or dawns_type(dawn, expression) not in (None, "ill typed"):
            matched += compare(dawn, generator, expression) not in (None, "ill typed")
            if matched == wanted:
                break
    assert matched, name


def test_built_in_functions_on_numbers(dawn):
    generator = RandomExpressions(random.Random(0))
    for name in ON_NUMBERS:
        check_function(dawn, generator, name, 3)


@pytest.mark.parametrize(
    "expression",
    [
        *("arrayLength(&data.z)", "atomicLoad(&counter)", "atomicStore(&data.x, 1)"),
        *("atomicAdd(&counter, 1)", "atomicMin(&data.x, vi)", "atomicXor(&data.x, 1u)"),
        *("atomicCompareExchangeWeak(&counter, 1, 2)", "arrayLength(&tile)"),
        *("atomicCompareExchangeWeak(&data.x, 1, 2).old_value", "workgroupUniformLoad(&tile)"),
        *("workgroupUniformLoad(&counter)", "&p.y[1]", "&fixed[2]", "&*&data.z", "&vi"),
        *("frexp(vec2(1.5)).exp", "array(modf(1.5), modf(2f))[1]", "array(frexp(8))[vi].exp"),
        *("bitcast<u32>(-1)", "bitcast<vec2u>(vec2(-5, 0xFFFFFFFF))", "i32(1e20f)", "u32(1e20)"),
        *("ldexp(1, 2i)", "1 << vu", "-1 >> 70", "select(1, 2.5, ob)", "array(1, 2)[ou - 2]"),
    ],
)
def test_pointers_and_corners(dawn, expression):
    assert compare(dawn, RandomExpressions(None), expression)


TEXTURES = (
    *("1d<f32>", "2d<f32>", "2d<u32>", "2d_array<i32>", "2d_array<f32>", "3d<f32>", "cube<f32>"),
    *("cube_array<f32>", "multisampled_2d<i32>", "external", "depth_2d", "depth_2d_array"),
    *("depth_cube", "depth_cube_array", "depth_multisampled_2d", "storage_1d<r32sint, read>"),
    *("storage_2d<rgba8unorm, write>", "storage_2d_array<r32uint, read_write>"),
)


@pytest.mark.parametrize("name", sorted(texture_overloads.FUNCTIONS))
def test_texture_functions(dawn, name):
    """Tries every overload that Dawn lists for each kind of texture."""
    tried = 0
    for texture in TEXTURES:
        prelude = f"""{PRELUDE} @group(1) @binding(0) var t: texture_{texture};
            @group(1) @binding(1) var sampler_: sampler;
            @group(1) @binding(2) var sampler_comparison_: sampler_comparison;"""
        listing = dawn.module_error(module(f"{name}(t, Probe());", prelude))
        for signature in re.findall(rf"{name}\((\w+: .*?)\)", listing):
            if f"texture_{texture.partition('<')[0]}" not in re.findall(r"\w+", signature):
                continue
            arguments = [
                {"texture": "t", "sampler": f"{spelling}_"}.get(label)
                or (f"{spelling[:4]}(1)" if spelling.startswith("vec") else "1")
                for label, spelling in re.findall(r"(\w+): (\w+)", signature)
            ]
            expression = f"{name}({', '.join(arguments)})"
            if (expected := dawns_type(dawn, expression, prelude)) not in (None, "ill typed"):
                tried += 1
                assert str(ours(expression, prelude).type) == expected, (texture, expression)
    assert tried > 1
