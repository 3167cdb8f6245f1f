"""The expected results that were made with the Hub's own template engine."""

import hashlib
import json

import pytest

import needs
import wgslbuild
from support.hub_packages import rendering
from wgslbuild.base.diagnostics import InputError
from wgslbuild.packages.hub.jsonlayout import format_json
from wgslbuild.packages.hub.planning.device import device_from_json
from wgslbuild.packages.hub.planning.request import RefusedRequest, Request, Tensor
from wgslbuild.packages.hub.planning.shader_text import with_directives
from wgslbuild.packages.package import load_package

OPERATORS = ["ai.onnx.Abs", "ai.onnx.ConvInteger", "ai.onnx.GRU", "ai.onnx.Identity"]


def golden(name):
    return json.loads(needs.shared(f"hub/golden/{name}").read_bytes())


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def golden_requests(operator):
    data = golden("plans.json")
    entries = [entry for entry in data["plans"] if entry["op"] == operator]
    assert entries
    for entry in entries:
        asked = entry["request"]
        tensors = {n: Tensor(t["dtype"], tuple(t["shape"])) for n, t in asked["tensors"].items()}
        request = Request(tensors, asked.get("attrs", {}), tunables=asked.get("tunables", {}))
        yield entry, request, device_from_json(data["devices"][entry["device"]])


def test_dialect():
    data = golden("dialect.json")
    for case in data["cases"]:
        try:
            result = {"output": rendering(case["template"], data["context"]).text}
        except InputError:
            result = {"error": True}
        assert {"template": case["template"], **result} == case


def test_real_template():
    (template,) = needs.shared("hub/packages/_templates-only/ai.onnx.Conv").iterdir()
    for case in golden("conv-template.json"):
        text = wgslbuild.render(template, case["context"], dialect="hub")
        assert sha256(text) == case["renderedSha256"]
        assert sha256(with_directives(text)) == case["withEnablesSha256"]


@pytest.mark.parametrize("operator", OPERATORS)
def test_plans(operator):
    planner = load_package(needs.shared(f"hub/packages/{operator}")).planner
    for entry, request, device in golden_requests(operator):
        try:
            result = planner.plan(request, device).to_json()
        except RefusedRequest as refusal:
            result = {"error": refusal.reason}
        expected = {k: v for k, v in entry.items() if k not in ("op", "device", "request")}
        assert {key: result.get(key) for key in expected} == expected, entry["request"]


@pytest.mark.parametrize("operator", OPERATORS)
def test_inferred_outputs_are_those_of_the_served_requests(operator):
    package = load_package(needs.shared(f"hub/packages/{operator}"))
    for entry, request, _ in golden_requests(operator):
        if "error" not in entry:
            inputs = {n: t for n, t in request.tensors.items() if n in package.manifest.inputs}
            assert (
                package.planner.complete(Request(inputs, request.attrs)).tensors == request.tensors
            )


def test_json_layout_reproduces_every_published_file():
    files = list(needs.shared("hub/packages").glob("*/build/webgpu/*.json"))
    assert files
    for file in files:
        assert format_json(json.loads(file.read_bytes())).encode() == file.read_bytes(), file
