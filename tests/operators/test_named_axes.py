"""A range's plan, as JavaScript works it out, is the planner's at every point."""

import json
import random

import pytest

import needs
from support.hub_packages import PASS, SHADER, variant, write_package
from support.runtimes_out import node
from wgslbuild.base.diagnostics import InputError
from wgslbuild.inputs.db.query import ByValue, Database
from wgslbuild.inputs.project.options import Options
from wgslbuild.inputs.project.project import load_project
from wgslbuild.inputs.project.requests import OperatorCall
from wgslbuild.packages.folder import PackageFolder
from wgslbuild.packages.plans import Unserved, plan_request
from wgslbuild.packages.targets import targets_of

RANGES_JS = needs.REPOSITORY / "src/wgslbuild/building/runtimes/assets/js/internal/ranges.js"
EXPAND = f"""const {{ planAt }} = await import({json.dumps(RANGES_JS.as_uri())});
return given.points.map((point) => planAt(given.plan, new Map(Object.entries(point))));"""


def call(axes, attrs=None, dtype="float32", outputs=None, **shapes):
    kinds = {"sequence_lens": "int32"}
    inputs = {name: {"dtype": kinds.get(name, dtype), "shape": s} for name, s in shapes.items()}
    return OperatorCall(inputs, attrs or {}, {}, outputs or {}, axes)


class Planning:
    def __init__(self, root, package, target="webgpu-default"):
        self.db = Database(str(root))
        project = load_project(self.db, Options(project=str(root)))
        self.folder = PackageFolder(self.db, str(root / "kernels" / package), project.templates)
        self.target = ByValue(targets_of(self.db, project).value[target])

    def plan(self, request):
        return plan_request(self.db, self.folder, ByValue(request), self.target)

    def compare(self, request, points, scratch):
        """The range's plan, once it is seen to agree with the planner at these points."""
        ranged = self.plan(request)
        expanded = node(scratch, EXPAND, {"plan": ranged.steps, "points": points})
        for point, actual in zip(points, expanded, strict=True):
            fixed = self.plan(request.at(point))
            shapes = {name: tensor["shape"] for name, tensor in fixed.tensors.items()}
            assert actual == {**fixed.steps, "shapes": shapes}, point
            assert fixed.shaders.keys() <= ranged.shaders.keys()
            assert fixed.largest_buffer <= ranged.largest_buffer
        return ranged


def random_points(axes, count):
    """Both ends, and sizes spread evenly over the orders of magnitude between them."""
    rng = random.Random(repr(axes))
    ends = [{name: sizes[end] for name, sizes in axes.items()} for end in (0, 1)]
    return ends + [
        {
            name: low - 1 + round((high - low + 1) ** rng.random())
            for name, (low, high) in axes.items()
        }
        for _ in range(count)
    ]


IMAGES = {"n": [1, 8], "h": [1, 96], "w": [1, 96]}
DOUBLING = {"strides": [2, 2], "pads": [1, 1, 1, 1]}
REQUESTS = {
    "vocoder": (
        "ConvTranspose",
        "webgpu-default",
        call(
            {"t": [1, 20000]}, {"strides": [8], "pads": [4, 4]}, x=[1, 256, "t"], w=[256, 128, 16]
        ),
    ),
    "decoder": (
        "ConvTranspose",
        "desktop-gpu",
        call(IMAGES, DOUBLING, "float16", x=["n", 64, "h", "w"], w=[64, 64, 4, 4], B=[64]),
    ),
    "few channels, cropped to a size": (
        "ConvTranspose",
        "webgpu-default",
        call(
            {"n": [0, 3], "h": [1, 40]},
            {"strides": [2, 2], "output_shape": [9, 9]},
            x=["n", 4, "h", 5],
            w=[4, 1, 3, 3],
        ),
    ),
    "quantized": (
        "ConvInteger",
        "webgpu-default",
        call(
            IMAGES,
            {"auto_pad": "SAME_UPPER", "strides": [2, 2]},
            "uint8",
            x=["n", 64, "h", "w"],
            w=[64, 64, 3, 3],
            x_zero_point=[],
        ),
    ),
    "quantized on matrices": (
        "ConvInteger",
        "desktop-gpu",
        call({"t": [3, 3000]}, {}, "int8", x=[1, 80, "t"], w=[384, 80, 3]),
    ),
    "depthwise": (
        "ConvInteger",
        "webgpu-default",
        call(IMAGES, {"group": 8, "pads": [1] * 4}, "int8", x=["n", 8, "h", "w"], w=[8, 1, 3, 3]),
    ),
    "voice activity": (
        "LSTM",
        "desktop-gpu",
        call(
            {"t": [0, 4096], "n": [1, 5]},
            x=["t", "n", 128],
            w=[1, 512, 128],
            r=[1, 512, 128],
            sequence_lens=["n"],
            initial_h=[1, "n", 128],
        ),
    ),
    "two stages, in chunks": (
        "GRU",
        "webgpu-default",
        call(
            {"t": [1, 200], "n": [1, 160]},
            {"layout": 1},
            outputs={"y": [0]},
            x=["n", "t", 16],
            w=[1, 1536, 16],
            r=[1, 1536, 512],
        ),
    ),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_our_operators_need_few_shaders_and_agree_with_the_planner(name, tmp_path):
    operator, target, request = REQUESTS[name]
    planning = Planning(needs.REPOSITORY, f"ai.onnx.{operator}", target)
    ranged = planning.compare(request, random_points(request.axes, 30), tmp_path)
    # A recurrence has its own tiles for batches of 1, 2, 4 and more, in each of its stages.
    assert len(ranged.shaders) <= (8 if operator.startswith("Conv") else 24)


@pytest.fixture
def double(tmp_path):
    def write(shader=SHADER, **changes):
        write_package(tmp_path / "kernels/double", {"double.wgsl.jinja": shader}, **changes)
        return Planning(tmp_path, "double")

    return write


def with_fields(*values, kind="f32"):
    fields = [{"name": f"v{i}", "type": kind, "value": value} for i, value in enumerate(values)]
    params = PASS["bindings"][2]
    return {"bindings": ["x", "y", {**params, "struct": params["struct"] + fields}]}


FORMS = [
    *(f"({{}} {symbol} {{}})" for symbol in ("+", "-", "*")),
    *(f"({{}} {symbol} max(1, {{}}))" for symbol in ("/", "//", "%")),
    *(f"({{}} if {{}} {symbol} {{}} else {{}})" for symbol in ("<", "<=", ">", ">=", "==", "!=")),
    *("({} or {})", "({} and {})", "(1 if not {} else 2)", "(-{})", "({} | int)", "({} | abs)"),
    *("min({}, {}, {})", "max({})", "ceil({})", "floor({})", "ceilDiv({}, 3)", "({} ** 2)"),
    *("log2ceil({})", "pow2ceil(min({}, 99))", "numel([{}, {}])", "([{}, {}] | last)"),
    *("inner([2, {}, {}], 0)", "dim([{}] + [{}], 1)", "({} | default(7))", "{{'k': {}}}.k"),
    "(1 if sameShape([{}, 2], [{}, 2]) else 0)",
]
BRANCHING = [
    "[3, 5, 8][a % 3]",
    "(1 if a in [2, b] else 0)",
    "(1 if b is odd else 0)",
    "pick([[a > 7, a]], b)",
    "numel(broadcastShape([a, 1], [1, b]))",
    "('ab' if a < b else 'c') | length",
]


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", "a", "b", "2", "5", "0.5"])
    form = rng.choice(FORMS)
    return form.format(*(random_expression(rng, rng.randrange(depth)) for _ in range(4)))


@pytest.mark.parametrize("seed", range(len(BRANCHING)))
def test_any_expression_of_the_axes_agrees_with_the_planner(seed, double, tmp_path):
    rng = random.Random(seed)
    values = [BRANCHING[seed], *(random_expression(rng, 4) for _ in range(40))]
    derive = {"size": "numel(shapes.x)", "a": "shapes.x[0]", "b": "shapes.x[1]"}
    planning = double(derive=derive, variants=[variant(step=with_fields(*values))])
    request = call({"a": [1, 12], "b": [1, 9]}, x=["a", "b"])
    planning.compare(request, random_points(request.axes, 25), tmp_path)


def repeated(count, **step):
    return [{"id": "v", "passes": [{"repeat": {"count": count, "index": "i"}, "passes": [step]}]}]


def test_a_repeat_whose_counter_is_in_the_shader_is_written_out(double, tmp_path):
    variants = repeated("log2ceil(size) + 1", **PASS)
    planning = double(SHADER + "// {{ 2 ** repeat.i }}", variants=variants)
    request = call({"n": [1, 100]}, x=["n"])
    assert len(planning.compare(request, random_points(request.axes, 9), tmp_path).shaders) == 8


def test_a_variant_gives_way_where_its_scratch_does_not_fit(double, tmp_path):
    scratch = [{"id": "s", "dtype": "float32", "shape": "size * 2 ** 20"}]
    planning = double(variants=[variant("roomy", priority=1, intermediates=scratch), variant()])
    ranged = planning.compare(call({"n": [1, 99]}, x=["n"]), [{"n": 32}, {"n": 33}], tmp_path)
    assert [case["variant"] for case in ranged.steps["cases"]] == ["roomy", "general"]
    assert ranged.largest_buffer == 2**27


@pytest.mark.parametrize(
    ("text", "shaders"),
    [
        ("{{ shapes.x[1] }} {{ shapes.x | length }} {{ size is number }}", 1),
        ("{% if size < 0 %}{{ size }}{% endif %}", 1),
        ("{% macro f(a, b) %}{{ b }}{% endmacro %}{{ f(size, 1) }}", 1),
        ("{{ 'even' if size % 4 == 0 else 'odd' }}", 2),
        ("{{ min(pow2ceil(size), 256) }}", 8),
    ],
)
def test_a_template_may_make_a_few_choices_by_size(double, text, shaders):
    assert (
        len(double(f"{SHADER}// {text}").plan(call({"n": [1, 500]}, x=["n", 2])).shaders) == shaders
    )


@pytest.mark.parametrize("longest", [8, 4096])
@pytest.mark.parametrize(
    "text",
    [
        "{{ size }}",
        "{{ shapes.x | join(', ') }}",
        "{% set word = 'n' ~ shapes.x[0] %}",
        "{% for i in range(size) %}x{% endfor %}",
    ],
)
def test_a_baked_axis_is_an_error_at_its_line(double, text, longest):
    with pytest.raises(InputError) as raised:
        double(f"{SHADER}// {text}\n// end").plan(call({"n": [1, longest]}, x=["n", 2]))
    (fault,) = raised.value.diagnostics
    assert (fault.file, fault.line) == ("kernels/double/double.wgsl.jinja", 9)
    assert "depends on 'n'" in fault.message


def test_terms_that_nest_too_deep_are_an_error_and_no_crash(double):
    total = "{% set s = namespace(n=0) %}{% for i in range(5000) %}{% set s.n = s.n + size %}"
    planning = double(SHADER + total + "{% endfor %}// {{ s.n > 9 }}")
    with pytest.raises(InputError, match="nest deeper"):
        planning.plan(call({"n": [1, 9]}, x=["n"]))


def test_a_baked_array_length_is_an_error_in_the_manifest(double):
    step = {"bindings": [{"name": "x", "length": "$size"}, *PASS["bindings"][1:]]}
    with pytest.raises(InputError, match="depends on 'n'") as raised:
        double(variants=[variant(step=step)]).plan(call({"n": [1, 99]}, x=["n"]))
    assert raised.value.diagnostics[0].file == "kernels/double/manifest.json"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"when": ["size != 77"]}, "with n = 77, `size != 77` is false"),
        (
            {"variants": [variant(step={"dispatch": {"x": "size * 999 if size < 90 else 1"}})]},
            "with n = 66, .* 65934 workgroups",
        ),
        (
            {"variants": [variant(step=with_fields("(size - 50) ** 2 - 1", kind="u32"))]},
            "with n = 50, .* cannot hold -1",
        ),
        (
            {
                "variants": repeated(
                    "size % 100 + 1", **{**PASS, **with_fields("40 - repeat.i", kind="u32")}
                )
            },
            "with n = 41, .* cannot hold -1",
        ),
    ],
)
def test_a_fault_in_the_middle_of_a_range_is_found(double, changes, message):
    with pytest.raises(InputError, match=message):
        outcome = double(**changes).plan(call({"n": [1, 100]}, x=["n"]))
        raise InputError(outcome.reasons[0] if isinstance(outcome, Unserved) else "served")
