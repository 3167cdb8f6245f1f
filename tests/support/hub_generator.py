"""Seeded random expressions and templates in the Hub's dialect, most of them valid."""

CONTEXT = {
    "n": 8,
    "m": -3,
    "z": 0,
    "h": 0.5,
    "big": 1e21,
    "edge": 2**53 - 1,
    "tiny": 1e-7,
    "t": True,
    "f": False,
    "nil": None,
    "w": "vec4<f32> x",
    "digits": "12.5e1px",
    "accents": "é𝛑ß",
    "s": [2, 3, 5],
    "e": [],
    "words": ["b", "A", "a", "10"],
    "pairs": [["k", 1], ["j", 2.5]],
    "rows": [{"a": 2, "b": "x"}, {"a": 1}, {"a": 0, "b": "y"}],
    "o": {"b": [1, 2], "a": 1, "2": "two", "Keys": None, "items": 7},
}

# Each `$kind` in a form is replaced by an expression of that kind.
_ATOMS = {
    "num": "n m z h big edge tiny 0 1 2 7 -1 -0 0.0 2.0 2.5 -0.25 9007199254740993 i v s.0 o.a",
    "int": "0 1 2 -1 -2 5 m z",
    "str": r"""w digits accents "" 'a' "1" "0x10" "2,3,5" 'a-b-c' "x\ny\n\nz" "\tP" 'q\'\\'""",
    "bool": "t f true false True False loop.first loop.last",
    "list": "s e words pairs o.b [] [1,2.0] (1,2)",
    "map": "o {} rows[0]",
    "none": "nil none None missing o.missing missing.x s[9] loop.previtem",
}
_FORMS = {
    "num": [
        *(f"$num {symbol} $num" for symbol in ("+", "-", "*", "/", "//", "%")),
        *("-$num", "+$bool", "$int ** $int", "2.0 ** $int", "$bool ** 2"),
        *("$num|int", "$num|float", "$num|abs", "$num|int(0)", "$bool|int", "$bool|float()"),
        *("$str|int", "$str|float", "$str|int(7)", "$str|float(default=1)", "$str|length"),
        *("$str.length", "$list|length", "$list.length", "$map|length", "s[$int]", "s[$num]"),
        *("s|first", "s|last", "$none|default($num)", "$num|default(1, $bool)"),
        *("$num if $any else $num", "$any and $num", "$num or $num", "loop.revindex", "ns.k"),
    ],
    "str": [
        *("$any ~ $any", "$str + $any", "$num|string", "$list|string", "$bool|string"),
        *(f"$str|{name}" for name in ("upper", "lower", "title", "capitalize", "trim", "indent")),
        *(f"$str.{name}()" for name in ("strip", "lstrip", "rstrip", "upper", "title")),
        *("$str|indent($int, $any)", "$str|indent(blank=$bool)", "$str|replace($str, $str)"),
        *("$str.replace('-', $str, $int)", "$str|replace('', '.', count=$int)", "$str|join('/')"),
        *("$list|join", "$list|join($str)", "$any|tojson", "$any|tojson(indent=$int)", "w[$int]"),
        *("$map|tojson(sort_keys=true, separators=[';', '='])", "$str|tojson(ensure_ascii=t)"),
        *(
            "$str[$int:]",
            "$str[::$int]",
            "'a' \"b\"",
            "twice($any)",
            "twice(b=$num)",
            "rest(*$list)",
        ),
        *("rest($any, k=$any)", "rest(**$map)"),
    ],
    "bool": [
        *(f"$num {symbol} $num" for symbol in ("<", "<=", ">", ">=", "==")),
        *("$any == $any", "$any != $any", "not $any", "$any in $list", "$str not in $map"),
        *("$str in $str", "$any in $none", "$str.startswith($str)", "$str.endswith(words)"),
        *(
            f"$any is {negation}{name}"
            for negation in ("", "not ")
            for name in ("defined", "none", "number", "integer", "string", "sequence", "iterable")
        ),
        *(f"$any is {name}" for name in ("boolean", "true", "false", "mapping", "callable")),
        *("$num is odd", "$num is even", "$str is lower", "$str is upper", "$any is undefined"),
    ],
    "list": [
        *("[$any, $any]", "[$num $str,]", "$list + $list", "$list[$int:$int]", "$list[:$int:$int]"),
        *("$list[$int::$int]", "$list|reverse", "$list|unique", "$list|list", "$list|sort"),
        *("words|sort($bool, $bool)", "rows|sort(attribute='a')", "pairs|sort(attribute=1)"),
        *("rows|map(attribute='b')", "rows|map(attribute='b', default=$any)"),
        *("rows|selectattr('a')", "rows|rejectattr('b', 'eq', 'x')", "rows|selectattr('a', 'odd')"),
        *("$map|items", "$map.keys()", "$map|values", "$map|dictsort", "$map.dictsort(t, 'value')"),
        *("$str.split()", "$str.split($str)", "$str.split('-', $int)", "$str.split(none, $int)"),
        *("[$none, $none, $bool, $num]|unique", "range(2, nil)", "range(missing)"),
        *("range($int)", "range($int, n / 3)", "range(h, 3, 0.75)", "range(n, $int, $int)"),
    ],
    "map": ["{'a': $any, $str: $any}", "{'x': {'y': $num}}", "namespace($map, z=$any)"],
    "none": ["$any if $any", "$map.get($str)", "$map.get('q', $any)", "$map[$str]", "$any.length"],
}
_TEXTS = ["x", " ", "\n", "  ", "\t", "\n\n  ", ";\n", "\r\n", "{ a }", "-}\n", "%}\n", "é\u2028 "]
_STATEMENTS = [
    ["if $any", "endif"],
    ["if $bool", "elif $any", "else", "endif"],
    ["for i in $list", "endfor"],
    ["for i in s if $bool", "else", "endfor"],
    ["for i in $map", "endfor"],
    ["for k, v in pairs", "else", "endfor"],
    ["for k, v in $list", "endfor"],
    ["set v = $num"],
    ["set v = v + 1"],
    ["set i, v = $num, $num"],
    ["set v = $list|first"],
    ["set ns.k = ns.k + $num"],
    ["set w", "endset"],
    ["macro twice(a, b=v)", "endmacro"],
    ["call(v) wrap($num)", "endcall"],
    ["filter upper", "endfilter"],
    ["filter indent(2, true)", "endfilter"],
    ["generation", "endgeneration"],
]
PRELUDE = (
    "{% set v = 1 %}{% set i = 2 %}{% set ns = namespace(k=0) %}"
    "{% macro twice(a, b=n // 2) %}<{{ a }}|{{ b }}|{{ i }}>{% endmacro %}"
    "{% macro rest(a) %}{{ a }}{{ varargs }}{{ kwargs }}{% endmacro %}"
    "{% macro wrap(i) %}({{ caller(i) }}){% endmacro %}"
)


def fill(form, random, depth):
    head, *parts = form.split("$")
    for part in parts:
        kind = next(kind for kind in ("any", *_ATOMS) if part.startswith(kind))
        head += expression(random, kind, depth) + part[len(kind) :]
    return head


def expression(random, kind="any", depth=3):
    # Exponents, steps and widths stay small: `pow` may differ in its last bit between machines.
    if kind == "any" or (kind != "int" and random.random() < 0.04):
        kind = random.choice(["num", "num", "str", "bool", "list", "map", "none"])
    if depth == 0 or kind == "int" or random.random() < 0.25:
        return random.choice(_ATOMS[kind].split())
    form = random.choice(_FORMS[kind])
    text = fill(form, random, depth - 1)
    return f"({text})" if "**" in form or random.random() < 0.7 else text


def _tag(random, opening, inside, closing):
    left, right = (random.choice(["", "", "", "-"]) for _ in range(2))
    return f"{opening}{left} {inside} {right}{closing}"


def template(random, depth=2, in_loop=False):
    parts = []
    for _ in range(random.randint(1, 4)):
        parts += random.choices(_TEXTS, k=random.randint(0, 2))
        roll = random.random()
        if roll < 0.1:
            parts.append(_tag(random, "{#", "{{ note", "#}"))
        elif in_loop and roll < 0.3:
            jump = random.choice(["break", "continue"])
            parts.append(f"{{% if {expression(random, 'bool', 1)} %}}{{% {jump} %}}{{% endif %}}")
        elif depth == 0 or roll < 0.5:
            parts.append(_tag(random, "{{", expression(random, "any", 1), "}}"))
        else:
            first, *others = random.choice(_STATEMENTS)
            parts.append(_tag(random, "{%", fill(first, random, 1), "%}"))
            for tag in others:
                parts.append(template(random, depth - 1, in_loop or first.startswith("for")))
                parts.append(_tag(random, "{%", fill(tag, random, 1), "%}"))
    return "".join(parts + random.choices(_TEXTS, k=random.randint(0, 2)))


def mistyped(random, text):
    """The text with one slip of the hand."""
    at = random.randrange(len(text))
    return (
        text[:at]
        + random.choice(["", "", *"-+.,:|()[]{}%#'\" 1"])
        + text[at + random.randint(0, 1) :]
    )
