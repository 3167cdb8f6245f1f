"""A refusal for a wrong shape shows the values, and names the input that is wrong."""

import pytest

import needs
from support.hub_packages import PLAIN_DEVICE, case, write_package
from wgslbuild.packages.hub.planning.request import RefusedRequest, Request, Tensor
from wgslbuild.packages.package import load_package

IMAGE, FILTERS = (1, 3, 4, 4), (3, 2, 3, 3)
RECURRENT = {"x": (5, 2, 3), "w": (1, 12, 3), "r": (1, 12, 4)}


def reasons(operator, shapes, attrs):
    """Every reason that is given on a device with no optional feature."""
    package = load_package(
        needs.REPOSITORY / f"kernels/ai.onnx.{operator}", needs.REPOSITORY / "templates"
    )
    dtype = "uint8" if operator == "ConvInteger" else "float32"
    request = Request({name: Tensor(dtype, shape) for name, shape in shapes.items()}, attrs)
    with pytest.raises(RefusedRequest) as refusal:
        package.planner.plan(request, PLAIN_DEVICE)
    return list(refusal.value.rejected.values()) or [str(refusal.value)]


@pytest.mark.parametrize(
    ("operator", "shapes", "said"),
    [
        ("ConvTranspose", {"x": IMAGE, "w": (3, 2, 3)}, "where ranks.w = 3, ranks.x = 4"),
        ("ConvTranspose", {"x": IMAGE, "w": (3,), "y": (1, 2, 6, 6)}, "where ranks.w = 1"),
        ("ConvTranspose", {"x": IMAGE, "w": (2, 2, 3, 3)}, "shapes.w = [2, 2, 3, 3]"),
        ("ConvTranspose", {"x": IMAGE, "w": FILTERS, "bias": (5,)}, "where shapes.bias = [5]"),
        ("ConvInteger", {"x": (1, 3, 2, 2), "w": (2, 3, 5, 5)}, "shapes.x = [1, 3, 2, 2]"),
        ("GRU", RECURRENT | {"w": (1, 12, 7)}, "where shapes.w = [1, 12, 7]"),
        # The manifest tests w first, against sizes that it takes from r.
        ("GRU", RECURRENT | {"r": (1, 12, 5)}, "where shapes.r = [1, 12, 5]"),
        ("GRU", RECURRENT | {"x": (5, 3)}, "where ranks.x = 2, shapes.x = [5, 3]"),
    ],
)
def test_the_message(operator, shapes, said):
    assert all(said in reason for reason in reasons(operator, shapes, {}))


@pytest.mark.parametrize(
    ("operator", "attrs", "said"),
    [
        ("ConvTranspose", {"pads": [5, 5, 5, 5]}, "attrs.pads = [5, 5, 5, 5]"),
        ("ConvTranspose", {"strides": 2}, "attrs.strides = 2"),
        ("ConvTranspose", {"group": 0}, "attrs.group = 0"),
        ("GRU", {"direction": "bidirectional"}, 'attrs.direction = "bidirectional"'),
        ("GRU", {"activations": ["Relu", "Gelu"]}, 'attrs.activations = ["Relu", "Gelu"]'),
    ],
)
def test_an_attribute_behind_the_refusal_is_shown(operator, attrs, said):
    shapes = RECURRENT if operator == "GRU" else {"x": IMAGE, "w": FILTERS}
    assert all(said in reason for reason in reasons(operator, shapes, attrs))


def test_recording_shows_the_values_too(workspace):
    wrong = case(outputs={"y": {"dtype": "float32", "shape": [5]}})
    files = {"test.json": {"cases": [wrong]}}
    write_package(workspace.root / "kernels/double", files, when=["sameShape(shapes.y, shapes.x)"])
    (error,) = workspace.run("test", "--record", "--json").diagnostics
    assert "where shapes.y = [5], shapes.x = [4]" in error["notes"][0]
