"""Seeded compute kernels with no fault, whose invocations each take their own way."""

import random

WIDTH = 24
RESULTS = 16

_HEADER = f"""
struct Pair {{ first: u32, rest: vec3u, signed: i32 }}
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<array<u32, {RESULTS}>>;
@group(0) @binding(2) var<storage, read_write> totals: array<atomic<u32>, 4>;
var<workgroup> tile: array<Pair, {WIDTH}>;
var<private> calls: u32;
var<private> me: u32;
const TABLE = array(3u, 1u, 4u, 1u, 5u, 9u, 2u, 6u);
"""
_LOCALS = """
  var u = seed; var i = i32(seed ^ 77u); var v = vec4(seed, 1u, me, 3u); var f = f32(seed & 7u);
  var pair = Pair(1u, vec3(2u), -3); var small: array<u32, 4>; var large: array<vec2u, 40>;
"""


def generate(seed):
    return _Generator(random.Random(seed)).kernel()


class _Generator:
    def __init__(self, source):
        self.random = source
        self.functions = 0
        self.names = 0

    def kernel(self):
        text = _HEADER
        for number in range(2):
            body = self.block(2, 3, ["return u + 1u;"])
            text += f"fn helper{number}(seed: u32, out: ptr<function, u32>) -> u32 {{\n{_LOCALS}"
            text += f"calls++;\n{body}\n*out += v.y + small[u % 4u];\nreturn u ^ u32(i);\n}}\n"
            self.functions += 1
        results = "u, u32(i), v.x, v.y, v.z, v.w, u32(f), pair.first, pair.rest.x, pair.rest.z, "
        results += "u32(pair.signed), small[0] + small[1], small[2] ^ small[3], calls, "
        results += "large[u % 40u].x + large[3].y, large[me % 40u].y"
        return f"""{text}
@compute @workgroup_size({WIDTH // 4}, 4)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {{
  me = (group.y * 2u + group.x) * {WIDTH}u + lane;
  let seed = x[me];
  {_LOCALS}
  for (var turn = 0u; turn < group.x + 1u; turn++) {{
    {self.block(2, 3, [])}
    tile[lane] = Pair(u, v.zyx, i);
    workgroupBarrier();
    pair = tile[{self.unsigned(1)} % {WIDTH}u];
    workgroupBarrier();
  }}
  y[me][{self.random.randrange(RESULTS)}] = u;
  {self.block(3, 4, ["return;"])}
  y[me] = array({results});
}}
"""

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def name(self):
        self.names += 1
        return f"n{self.names}"

    def varying(self):
        """Never a const-expression, so that the compiler has no overflow to refuse."""
        return self.pick(
            "u", "seed", "me", "v.x", "v.w", "pair.first", "pair.rest.y", "calls", "small[1]"
        )

    def unsigned(self, depth):
        if depth <= 0:
            return self.varying()
        inner = lambda: self.unsigned(depth - 1)  # noqa: E731
        constant = f"{self.pick(1, 2, 3, 7, 16, 31)}u"
        return self.pick(
            lambda: (
                f"({inner()} {self.pick(*'+-*/%&|^', '<<', '>>')} {self.pick(inner, constant)})"
            ),
            lambda: f"({inner()} {self.pick(*'+-*^')} {inner()})",
            lambda: f"select({inner()}, {inner()}, {self.condition(depth - 1)})",
            lambda: f"{self.pick('min', 'max')}({inner()}, {inner()})",
            lambda: f"u32({self.signed(depth - 1)})",
            lambda: f"x[{inner()} % arrayLength(&x)]",
            lambda: f"{self.pick('v', 'small')}[{inner()} & 3u]",
            lambda: f"large[{inner()} % 40u][{self.varying()} & 1u]",
            lambda: f"TABLE[{inner()} & 7u]",
            lambda: f"dot(v.wzy, pair.rest + {inner()})",
            lambda: f"u32({self.condition(depth - 1)})",
        )

    def signed(self, depth):
        if depth <= 0:
            return self.pick("i", "pair.signed", "i32(u)")
        inner = lambda: self.signed(depth - 1)  # noqa: E731
        return self.pick(
            lambda: f"({inner()} {self.pick(*'+-*/%&|^')} {self.pick(inner, '(-5)', '3')})",
            lambda: f"({inner()} >> {self.unsigned(depth - 1)})",
            lambda: f"({self.pick('-', '~')}{inner()})",
            lambda: f"bitcast<i32>({self.unsigned(depth - 1)})",
        )

    def condition(self, depth):
        if depth <= 0:
            return f"(({self.varying()} & {self.pick(1, 3, 4)}u) {self.pick('==', '!=')} 0u)"
        inner = lambda: self.condition(depth - 1)  # noqa: E731
        return self.pick(
            lambda: f"({inner()} {self.pick('&&', '||', '&', '|', '!=')} {inner()})",
            lambda: f"(({self.unsigned(depth)}) {self.pick('<', '>=')} ({self.varying()}))",
            lambda: f"(({self.signed(depth)}) {self.pick('<=', '>')} 0)",
            lambda: f"{self.pick('any', 'all')}((v & vec4(2u)) == vec4(0u))",
            lambda: f"(!{inner()})",
        )

    def block(self, depth, length, jumps):
        count = self.random.randint(1, length)
        return "\n".join(self.statement(depth, jumps) for _ in range(count))

    def statement(self, depth, jumps):
        if depth <= 0 or self.random.random() < 0.25:
            return f"{self.assignment()} {self.assignment()}"
        body = lambda *more: self.block(depth - 1, 2, [*jumps, *more])  # noqa: E731
        looped = lambda: body("break;", "continue;")  # noqa: E731
        test, name = self.condition(1), self.name()
        limit = self.pick("2u", f"{self.varying()} % 4u")
        return self.pick(
            lambda: f"if {test} {{ {body()} }}",
            lambda: (
                f"if {test} {{ {body()} }} else if {self.condition(0)} {{ {body()} }} "
                f"else {{ {body()} }}"
            ),
            lambda: f"if {test} {{ {self.assignment()} {self.pick(*jumps or [''])} }} {body()}",
            lambda: f"if {test} {{ {self.pick(*jumps[-2:] or [''])} }} {self.assignment()}",
            lambda: (
                f"for (var {name} = 0u; {name} < {limit}; {name}++) {{ u += {name}; {looped()} }}"
            ),
            lambda: (
                f"var {name} = {limit}; while {name} > 0u {{ {name}--; {looped()} }} u += {name};"
            ),
            lambda: (
                f"var {name} = 0u; loop {{ {{ {looped()} }} continuing {{ {name}++; "
                f"{self.assignment()} break if {name} >= {limit}; }} }} i += i32({name});"
            ),
            lambda: (
                f"switch {self.unsigned(1)} % 5u {{ case 0u, 3u {{ {body('break;')} }} "
                f"default {{ {body('break;')} }} case 1u {{ {body()} }} }}"
            ),
        )

    def assignment(self):
        value, name = self.unsigned(2), self.name()
        operator = self.pick("=", "+=", "^=", "-=", "*=")
        index = self.unsigned(1)
        function = self.random.randrange(self.functions or 1)
        call = f"helper{function}({self.varying()}, &{name})" if self.functions else "5u"
        return self.pick(
            f"u {operator} {value};",
            f"i {operator} {self.signed(2)};",
            f"v {operator} v.yzwx + {value};",
            f"{self.pick('v', 'small')}[{index} & 3u] {operator} {value};",
            f"large[{index} % 40u].{self.pick('x', 'y')} {operator} {value};",
            f"pair.rest[{index} % 3u] {operator} {value};",
            f"let {name} = &small[{index} & 3u]; u++; *{name} {operator} {value};",
            # Small whole numbers, which every device computes exactly.
            f"f = f32(u32(abs(f * 3.0 - f32({value} & 255u)) + 0.5) & 1023u);",
            f"atomicAdd(&totals[{index} & 3u], {value});",
            f"var {name} = 1u; if {self.condition(0)} && {call} % 2u == 0u {{ u += {name}; }}",
        )
