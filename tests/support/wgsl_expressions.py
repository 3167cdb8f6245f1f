"""Random expressions of every kind, built without the typer's help. Many are ill typed."""

PRELUDE = """enable f16, subgroups;
diagnostic(off, derivative_uniformity);
diagnostic(off, subgroup_uniformity);
struct Probe { probe: u32 }
struct Pair { x: vec3f, y: array<i32, 2> }
struct Data { x: atomic<i32>, y: mat3x2f, z: array<vec2h> }
alias Three = vec3<u32>;
override ou = 3u;
override oi = 2;
override ofl = 0.5;
override ob = true;
const ci = 2;
const cf = 0.75;
@group(0) @binding(0) var<storage, read_write> data: Data;
@group(0) @binding(1) var<uniform> fixed: mat4x4f;
var<workgroup> counter: atomic<u32>;
var<workgroup> tile: array<vec4f, 4>;
var<private> pair: Pair;
fn half(x: f16) -> vec2h { return vec2(x); }
"""
LOCALS = "var vi = 1; var vu = 1u; var vf = 0.5; var vh = 0.5h; var vb = true; let p = &pair;"

_SCALARS = {
    "int": ("1", "2", "0", "ci", "-3"),
    "float": ("0.5", "2.25", "cf", "-1.5", "0.125"),
    "i32": ("1i", "-7i", "vi", "oi"),
    "u32": ("1u", "5u", "0x80f1407fu", "vu", "ou"),
    "f32": ("0.25f", "3f", "-0.5f", "vf", "ofl"),
    "f16": ("0.5h", "2h", "vh"),
    "bool": ("true", "false", "vb", "ob"),
}
_SHAPES = (1, 1, 1, 2, 2, 3, 3, 4, 4, (2, 2), (3, 3), (4, 4), (2, 3), (3, 2))
_OTHERS = (
    *("pair", "p", "*p", "p.y", "Pair()", "&data.x", "&counter", "&data.z", "data.y", "data.z[vi]"),
    *("fixed", "&tile", "&tile[1]", "tile", "array(1, 2.5)", "array(vec2(1), vec2(2))"),
)
_BINARY = (*"+-*/%&|^<>", "&&", "||", "<<", ">>", "==", "!=", "<=", ">=")
_CONSTRUCTORS = (
    *("bool", "i32", "u32", "f32", "f16", "Three", "Pair", "array", "array<f32, 2>", "half"),
    *("vec2", "vec3", "vec4", "vec2f", "vec3h", "vec4i", "vec2<bool>"),
    *("mat2x2", "mat2x3", "mat3x2h", "mat2x2f"),
    *(f"bitcast<{to}>" for to in ("u32", "i32", "f32", "f16", "vec2h", "vec2u", "vec4h", "vec3f")),
)
_SUFFIXES = (
    *(".x", ".y", ".yx", ".bgr", ".wwww", ".xg", "[1]", "[1u]", "[vi]", "[ou - 2]"),
    *(".fract", ".exp", ".whole", ".old_value", ".exchanged"),
)


class RandomExpressions:
    def __init__(self, rng):
        self._rng = rng
        self.accepted = []
        """Expressions to build on. The test adds those that Dawn has taken."""

    def operation(self):
        rng = self._rng
        form = rng.randrange(6)
        if form == 0:
            return f"({rng.choice('-!~&*')}({self._operands(1)[0]}))"
        if form == 1:
            return f"({self._operands(1)[0]}){rng.choice(_SUFFIXES)}"
        if form == 2:
            return self.call(rng.choice(_CONSTRUCTORS))
        left, right = self._operands(2)
        return f"(({left}) {rng.choice(_BINARY)} ({right}))"

    def call(self, name, count=None):
        count = self._rng.choice((0, 1, 1, 1, 2, 2, 3, 4)) if count is None else count
        return f"{name}({', '.join(self._operands(count))})"

    def _operands(self, count):
        """Alike more often than not, or few calls would match an overload."""
        rng = self._rng
        scalar, shape = rng.choice(list(_SCALARS)), rng.choice(_SHAPES)
        operands = []
        for _ in range(count):
            chance = rng.random()
            if chance < 0.08:
                operands.append(rng.choice(_OTHERS))
            elif chance < 0.2 and self.accepted:
                operands.append(rng.choice(self.accepted))
            else:
                other = rng.choice(("int", "int", "float", "u32", "bool", *_SCALARS))
                own_shape = rng.choice((1, 1, *_SHAPES)) if rng.random() < 0.25 else shape
                operands.append(self._leaf(other if rng.random() < 0.3 else scalar, own_shape))
        return operands

    def _leaf(self, scalar, shape):
        def number():
            return self._rng.choice(choices)

        constant = self._rng.random() < 0.6
        choices = [text for text in _SCALARS[scalar] if not constant or text[0] not in "vo"]
        if shape == 1:
            return number()
        if isinstance(shape, int):
            return f"vec{shape}({', '.join(number() for _ in range(shape))})"
        columns, rows = shape
        return f"mat{columns}x{rows}({', '.join(number() for _ in range(columns * rows))})"
