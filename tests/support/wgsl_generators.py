"""Random WGSL: structs, constant expressions, and programs full of shadowed names."""

SCALARS = ("f32", "i32", "u32", "f16")


def random_type(rng, structs, depth=0):
    """The spelling of a host-shareable type, and the path to its first number."""
    choice = rng.random()
    scalar = rng.choice(SCALARS)
    short = "h" if scalar == "f16" else scalar[0]
    if choice < 0.25:
        return scalar, ""
    if choice < 0.5:
        return f"vec{rng.randint(2, 4)}{rng.choice((short, f'<{scalar}>'))}", ".x"
    if choice < 0.6:
        suffix = rng.choice(("f", "h", "<f32>", "<f16>"))
        return f"mat{rng.randint(2, 4)}x{rng.randint(2, 4)}{suffix}", "[0].x"
    if choice < 0.8 and structs:
        name = rng.choice(sorted(structs))
        first, path = structs[name][0]
        return name, f".{first}{path}"
    if depth > 1:
        return scalar, ""
    element, path = random_type(rng, structs, depth + 1)
    length = rng.choice(("1", "2", "3u", "0x2", "TWO + 1", "(8 >> 2)", "max(TWO, 1)"))
    return f"array<{element}, {length}>", f"[0]{path}"


def random_structs(rng, count, aligned=0.2):
    """Declarations in a shuffled order, and each struct's members with paths to a number."""
    structs = {}
    declarations = ["const TWO = 2;"]
    for number in range(count):
        members, lines = [], []
        for place in range(rng.randint(1, 4)):
            spelling, path = random_type(rng, structs)
            small = "S" not in spelling and "array" not in spelling
            if rng.random() < 0.2:
                declarations.append(f"alias A{number}_{place} = {spelling};")
                spelling = f"A{number}_{place}"
            attributes = ""
            if rng.random() < aligned:
                attributes += f"@align({rng.choice((16, 32, '32 * TWO')) if small else 64}) "
            if small and rng.random() < 0.2:
                attributes += f"@size({rng.randrange(64, 80, 4)}) "
            lines.append(f"{attributes}m{place}: {spelling}")
            members.append((f"m{place}", path))
        declarations.append(f"struct S{number} {{ {', '.join(lines)} }}")
        structs[f"S{number}"] = members
    rng.shuffle(declarations)
    return "enable f16;\n" + "\n".join(declarations) + "\n", structs


_LITERALS = {
    "int": ("0", "1", "2", "3", "7", "31", "0x1e", "100", "65536", "2147483647", "4294967295"),
    "float": ("0.5", "2.", ".25", "1e2", "2.5", "0.1", "7.75", "0x1.8p1", "1e-3", "16777217.0"),
}
_INTEGER_CALLS = (
    "countOneBits({0})",
    "countLeadingZeros({0})",
    "countTrailingZeros({0})",
    "firstLeadingBit({0})",
    "firstTrailingBit({0})",
    "reverseBits({0})",
    "extractBits({0}, 3, 5)",
    "insertBits({0}, {1}, 4u, 9u)",
)
_FLOAT_CALLS = tuple(
    f"{name}({{0}})" for name in ("ceil", "floor", "round", "trunc", "fract", "sqrt", "saturate")
)
_ANY_NUMBER = (
    "(-{0})",
    "({0} + {1})",
    "({0} - {1} * {2})",
    "({0} * {1} + {2})",
    "({0} - {1} - {2})",
    "({0} / {1})",
    "({0} % {1})",
    "abs({0})",
    "sign({0})",
    "min({0}, {1})",
    "max({0}, {1},)",
    "clamp({0}, {1}, {2})",
    "vec3({0}, {1}, {2}).zy.x",
    "(vec2({0}, {1}) * {2})[1]",
    "vec4(vec2({0}), {1}, {2}).b",
    "array({0}, {1}, {2})[2]",
    "array(array({0}, {1}), array({2}, 1))[1][1]",
    "dot(vec2({0}, {1}), vec2({2}))",
)


def random_expression(rng, kind, depth, names=None):
    """An expression of one type, or `int` or `float` for the abstract ones. Some overflow."""

    def inner(of=kind):
        return random_expression(rng, of, depth - 1, names)

    floating = kind in ("float", "f32", "f16")
    if depth <= 0 or rng.random() < 0.1:
        if names and kind in names and rng.random() < 0.6:
            return names[kind]
        if kind == "bool":
            return rng.choice(("true", "false"))
        suffix = {"i32": "i", "u32": "u", "f32": "f", "f16": "h"}.get(kind, "")
        return rng.choice(_LITERALS["float" if floating else "int"]) + suffix
    other = rng.choice(("int", "float", *SCALARS))
    if kind == "bool":
        return rng.choice(
            (
                f"({inner(other)} {rng.choice(('<', '>', '<=', '>=', '==', '!='))} {inner(other)})",
                f"({inner()} {rng.choice(('&&', '||', '&', '|'))} {inner()})",
                f"!{inner()}",
                f"{rng.choice(('all', 'any'))}(vec2({inner()}, {inner()}))",
                f"bool({inner(other)})",
            )
        )
    forms = [*_ANY_NUMBER, f"select({{0}}, {{1}}, {inner('bool')})"]
    if floating:
        forms += [*_FLOAT_CALLS, "mat2x2({0}, {1}, {2}, 1.5)[1].x", "step({0}, {1})"]
    else:
        forms += ["(~{0})", "({0} & {1})", "({0} | {1})", "({0} ^ {1})"]
        forms += [f"({{0}} {rng.choice(('<<', '>>'))} {rng.choice(('1', '4u', '30'))})"] * 2
    if kind in ("i32", "u32"):
        forms += [*_INTEGER_CALLS, f"bitcast<{kind}>({inner(rng.choice(SCALARS[:3]))})"]
    if kind in SCALARS:
        forms += [f"{kind}({inner(other)})"] * 5
        forms += [f"{kind}({inner('bool')})", f"array<vec2<{kind}>, 3>()[2].y"]
    abstract = "float" if floating else "int"
    return rng.choice(forms).format(inner(), inner(rng.choice((kind, abstract))), inner())


class RandomProgram:
    """Every variable reads as `name.x`, so a local may shadow any of them and stay valid."""

    def __init__(self, rng):
        self._rng = rng
        self.resources = [f"r{number}" for number in range(7)]
        self.workgroup = ["größe", "w1", "off", "function_"]
        declarations = [
            "override COUNT: u32 = 3;",
            "struct Cell { x: u32, r0: u32, w1: u32 }",
            *(
                f"@group({number % 2}) @binding({number}) "
                f"var<{rng.choice(('uniform', 'storage', 'storage, read_write'))}> {name}: Cell;"
                for number, name in enumerate(self.resources)
            ),
            *(
                f"var<workgroup> {name}: {spelling};"
                for name, spelling in zip(
                    self.workgroup, ("Cell", "vec4u", "Wide", "Wider"), strict=True
                )
            ),
            "struct Wide { x: u32, rest: array<u32, 5> }",
            "struct Wider { x: u32, rest: array<u32, 17> }",
            "var<workgroup> ballast: array<u32, 4096 + COUNT * 64>;",
        ]
        self._helpers = []
        for number in range(3):
            parameter = self._name()
            body = self._statements(2, {parameter})
            declarations.append(f"fn helper{number}({parameter}: vec2u) {{{body}}}")
            self._helpers.append(f"helper{number}")
        body = self._statements(2, set())
        declarations += [
            f"fn shared_body() {{{body}}}",
            "@compute @workgroup_size(1) fn main() { shared_body(); }",
            "@workgroup_size(1) @compute fn heavy() { shared_body(); _ = ballast[0]; }",
        ]
        rng.shuffle(declarations)
        self.text = "\n".join(declarations)

    def _name(self):
        return self._rng.choice((*self.resources, *self.workgroup))

    def _read(self):
        return self._rng.choice(
            (
                f"{self._name()}.x",
                f"{self._name()} . x",
                "Cell().r0",
                "Cell(). /* r1 */ w1",
                f"1u /* /* */ {self._name()}.x */",
                f"2u // {self._name()}.x\n",
            )
        )

    def _statements(self, depth, declared):
        return " ".join(self._statement(depth, declared) for _ in range(self._rng.randint(1, 3)))

    def _statement(self, depth, declared):
        rng, name = self._rng, self._name()
        choice = rng.randrange(10 if depth else 5)
        if choice < 2 and name not in declared:
            declared.add(name)
            keyword = rng.choice(("let ", "var ", "var<function>", "const "))
            value = "1u" if keyword == "const " else self._read()
            return f"{keyword}{name}{rng.choice(('', ': vec2<u32>'))}= vec2u({value});"
        if choice == 2 and self._helpers:
            return f"{rng.choice(self._helpers)}(vec2u({self._read()}));"
        if choice < 5:
            return f"_ = {self._read()};"

        def block():
            return f"{{ {self._statements(depth - 1, set())} }}"

        if choice == 5:
            return f"@diagnostic(off, derivative_uniformity) {block()}"
        if choice == 6:
            return f"if {self._read()} < 9u {block()} else {block()}"
        if choice == 7:
            return f"for (var {name} = vec2u({self._read()}); {name}.x < 2; {name}.x++) {block()}"
        if choice == 8:
            return f"switch {self._read()} {{ case 1u: {block()} default {block()} }}"
        statements = self._statements(depth - 1, set())
        return f"loop {{ {statements} continuing {{ break if {self._read()} > 0u; }} }}"
