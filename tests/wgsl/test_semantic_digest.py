import random
import re

import pytest

from support.wgsl_generators import RandomProgram
from wgslbuild.language.wgsl.lexer import plain_code
from wgslbuild.language.wgsl.reflection import reflect_module

KERNEL = """enable f16;
struct Params { scale: f32 }
alias Data = array<vec2<f32>>;
const BIAS = 1.5;
override WIDTH = 64;
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> data: Data;
var<private> leta: f32;
fn scaled(x: f32) -> f32 { let a = x; return a * params.scale + BIAS + leta; }
fn unused() { data[0].x = 1e-3; }
@compute @workgroup_size(WIDTH) fn main() { data[0].x = scaled(data[1].y); }
"""


def digest(text):
    (entry,) = reflect_module(text, {})["entries"].values()
    return entry["semanticDigest"]


def edited(old, new):
    assert old in KERNEL
    return KERNEL.replace(old, new, 1)


def test_the_digest_is_the_same_in_every_release():
    assert digest(KERNEL) == "ecdc0dd31be143892fd5439fa29098bc61e99cf066817c2bfea69576b803e756"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("let a = x;", "let /* note */ a=x ; // note\n"),
        ("params.scale", "params\n  . scale"),
        ("<f32>>", "< f32 > >"),
        ("1e-3", "2.0"),
        ("fn unused", "struct More { a: u32 } override O = 1; const_assert true; fn unused"),
        ("fn main", "fn renamed"),
        ("const BIAS = 1.5;\noverride WIDTH = 64;", "override WIDTH = 64;;const BIAS = 1.5;"),
    ],
)
def test_edits_that_the_entry_cannot_see(old, new):
    assert digest(edited(old, new)) == digest(KERNEL)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("enable f16;", ""),
        ("enable f16;", "enable f16; diagnostic(off, derivative_uniformity);"),
        ("scale: f32", "@size(8) scale: f32"),
        ("vec2<f32>", "vec4<f32>"),
        ("1.5", "2.5"),
        ("64", "32"),
        ("@binding(1)", "@binding(2)"),
        ("+ BIAS", "- BIAS"),
        ("let a = x;", "leta = x;"),
        ("(WIDTH)", "(WIDTH, 2)"),
        ("data[1]", "data[2]"),
    ],
)
def test_edits_that_it_can(old, new):
    assert digest(edited(old, new)) != digest(KERNEL)


def test_respacing_a_random_program_changes_nothing_but_places():
    rng = random.Random(0)

    def facts(text):
        entry = reflect_module(text, {})["entries"]["main"]
        return entry["semanticDigest"], [binding["name"] for binding in entry["bindings"]]

    def blank():
        return rng.choice(("", " ", "\n", "\t", "\u2028", " /* r0; } */ ", " // {\n"))

    for _ in range(40):
        text = RandomProgram(rng).text
        spaced = re.sub(r"[.,;:(){}<>@=]", lambda m: blank() + m[0] + blank(), plain_code(text))
        assert facts(spaced) == facts(text)
