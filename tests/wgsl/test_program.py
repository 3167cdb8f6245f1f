"""What the typed tree tells those who execute it or edit it."""

import pytest

from wgslbuild.language.wgsl import tree, values
from wgslbuild.language.wgsl.program import analyse

DECLARATIONS = """enable f16;
struct Item { weight: f32, place: vec3u }
@group(0) @binding(0) var<storage> items: array<Item>;
@group(0) @binding(1) var picture: texture_2d<f32>;
@id(7) override WIDTH = 4u;
override AREA = WIDTH * WIDTH;
var<workgroup> tile: array<vec3h, AREA>;
fn twice(x: f16) -> f16 { return x * 2; }
"""


def marked(body, constants=None):
    """The program, and the outermost expression between `«` and `»`."""
    text = f"{DECLARATIONS} fn f(i: u32) -> f32 {{ var v: vec2f; {body} }}"
    start, end = text.index("«"), text.index("»") - 1
    program = analyse(text.replace("«", "").replace("»", ""), constants)
    nodes = (node for node in tree.walk(program.tree) if isinstance(node, tree.Expression))
    return program, next(node for node in nodes if (node.start, node.end) == (start, end))


@pytest.mark.parametrize(
    ("body", "type_", "value"),
    [
        ("_ = i + «(1 + 2)»;", "u32", 3),
        ("let a = «1»;", "i32", 1),
        ("const a = «1»;", "abstract-int", 1),
        ("const a = 3; v.x = «a»;", "f32", 3.0),
        ("v *= «2»;", "f32", 2.0),
        ("var n = 1; n <<= «2»;", "u32", 2),
        ("return «1»;", "f32", 1.0),
        ("_ = twice(«0.5»);", "f16", 0.5),
        ("_ = Item(«1», vec3(i));", "f32", 1.0),
        ("_ = «1» << i;", "i32", 1),
        ("_ = items[«0»];", "i32", 0),
        ("_ = select(«1», 2.5, i > 0);", "f32", 1.0),
        ("switch i { case «1», default {} }", "u32", 1),
        ("switch «1» { case 2u, default {} }", "u32", 1),
        ("_ = «AREA + 1»;", "u32", 17),
    ],
)
def test_an_abstract_value_takes_the_type_that_its_place_needs(body, type_, value):
    program, node = marked(body)
    typed = program.expressions[node]
    assert not program.problems
    assert (str(typed.type), repr(typed.value.components)) == (type_, repr((value,)))


def test_a_table_that_is_indexed_at_run_time_is_made_concrete():
    program, node = marked("const table = array(vec2(1, 2), vec2(3, 4.5)); _ = «table»[i];")
    typed = program.expressions[node]
    assert str(typed.type) == "array<vec2<f32>, 2>"
    assert values.parts(typed.value) == [("f32", (1, 2)), ("f32", (3, 4.5))]


@pytest.mark.parametrize(
    ("body", "reference"),
    [
        ("_ = «items[i].place.x»;", ("storage", "read")),
        ("«tile[i]» = vec3h();", ("workgroup", "read_write")),
        ("let p = &v; «p.y» = 1;", ("function", "read_write")),
        ("let p = &items; _ = «(*p)[0]»;", ("storage", "read")),
        ("_ = «picture»;", ("handle", "read")),
        ("let a = v; _ = «a.x»;", None),
        ("_ = «&v»;", None),
        ("_ = «i»;", None),
    ],
)
def test_references_know_their_memory(body, reference):
    program, node = marked(body)
    assert (program.expressions[node].reference, program.problems) == (reference, [])


@pytest.mark.parametrize(
    ("call", "kind", "parameters", "result"),
    [
        ("twice(1)", "function", "f16", "f16"),
        ("f32(i)", "constructor", "u32", "f32"),
        ("vec4(v, 0, 1)", "constructor", "vec2<f32> f32 f32", "vec4<f32>"),
        ("mix(v, vec2(1), 0.5)", "builtin", "vec2<f32> vec2<f32> f32", "vec2<f32>"),
        (
            "textureLoad(picture, vec2(i), 0)",
            "builtin",
            "texture_2d<f32> vec2<u32> i32",
            "vec4<f32>",
        ),
    ],
)
def test_calls_are_resolved(call, kind, parameters, result):
    program, node = marked(f"_ = «{call}»;")
    callee = program.calls[node]
    assert (callee.kind, " ".join(map(str, callee.parameters))) == (kind, parameters)
    assert str(callee.result) == result


@pytest.mark.parametrize(("constants", "length"), [({}, 16), ({"7": 3}, 9), ({"AREA": 5}, 5)])
def test_pipeline_constants_size_arrays(constants, length):
    program, node = marked("_ = «tile»[0];", constants)
    array = program.expressions[node].type
    assert (array.length, array.stride, array.size) == (length, 8, 8 * length)


@pytest.mark.parametrize(
    ("body", "choices"),
    [
        ("«items[i].»", ["weight", "place"]),
        ("let p = &items[]; if «p.place.» \n return 1;", ["x", "y", "z"]),
        ("let a: Item = nonsense(; twice(«a.we»", ["weight", "place"]),
        ("_ = «nonsense.»;", []),
    ],
)
def test_members_complete_in_half_typed_code(body, choices):
    program, node = marked(body)
    assert list(program.member_choices(node)) == choices


def test_a_member_leads_to_its_declaration():
    program, node = marked("let p = &items[0]; _ = «p.place».x;")
    assert program.member_target(node) is program.names.module_scope["Item"].members[1]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("let a = «nonsense» + 1; _ = a.x * 2;", "'nonsense' is not declared"),
        ("_ = «i + 1.5»;", "'+' does not take (u32, abstract-float)"),
        ("_ = «sqrt(i)»;", "'sqrt' does not take (u32)"),
        ("v = «i»;", "expected vec2<f32>, not u32"),
        ("_ = «Item» * 2;", "expected a value, not the type Item"),
    ],
)
def test_a_fault_is_reported_once_and_where_it_is(body, message):
    program, node = marked(body)
    assert program.problems == [(message, node.start, node.end)]
