"""A refusal for a wrong shape shows the values, and names the input that is wrong."""

import pytest

import needs
from wgslbuild.base.diagnostics import InputError
from wgslbuild.hub.planning.request import Request, Tensor
from wgslbuild.packages.folder import find_folder
from wgslbuild.packages.package import open_package
from wgslbuild.project.options import Options
from wgslbuild.run.eligibility import plan_anywhere
from wgslbuild.workspace import Workspace

IMAGE, FILTERS = (1, 3, 4, 4), (3, 2, 3, 3)
RECURRENT = {"x": (5, 2, 3), "w": (1, 12, 3), "r": (1, 12, 4)}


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
    with Workspace(Options(project=str(needs.REPOSITORY)), keep_cache=False) as workspace:
        project, path = workspace.project, needs.REPOSITORY / f"kernels/ai.onnx.{operator}"
        package = open_package(
            workspace.db, find_folder(workspace.db, str(path)).in_project(project)
        )
        dtype = "uint8" if operator == "ConvInteger" else "float32"
        request = Request({name: Tensor(dtype, shape) for name, shape in shapes.items()}, {}, {})
        with pytest.raises(InputError) as refusal:
            plan_anywhere(package, request)
    reasons = getattr(refusal.value, "rejected", None) or {}
    assert all(said in reason for reason in list(reasons.values()) or [str(refusal.value)])
