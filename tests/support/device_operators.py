"""Runs every variant of one of the repository's packages on numpy arrays."""

import atexit
import functools
import importlib
import os

import numpy as np
import onnx

import needs
from wgslbuild.inputs.project.profiles import BUILT_IN_PROFILES
from wgslbuild.packages.hub.planning.request import Request, Tensor
from wgslbuild.packages.package import load_package
from wgslbuild.running.comparison import Tolerance
from wgslbuild.running.eligibility import plan_anywhere, plan_variant, runnable_variants
from wgslbuild.running.gpu import Gpu
from wgslbuild.running.jobs import input_bytes, make_job, read_outputs, wrong_outputs
from wgslbuild.running.references.library import References, question
from wgslbuild.running.references.onnx_node import find_schema, places
from wgslbuild.running.targets import planning_device

ENGINE = os.environ.get("WGSLBUILD_TEST_ENGINE", "naga")
_TIMEOUT_SECONDS = 300

_references = References()
atexit.register(_references.close)


@functools.cache
def shared_gpu(profile):
    needs.adapter()
    gpu = Gpu(ENGINE, profile and BUILT_IN_PROFILES[profile], _TIMEOUT_SECONDS)
    atexit.register(gpu.close)
    return gpu


@functools.cache
def _node_cases(operator):
    # collect_testcases builds the cases of every operator, which takes many seconds.
    registry = importlib.import_module("onnx.backend.test.case.node")
    importlib.import_module(f"{registry.__name__}.{operator.lower()}")
    return {
        case.name: case
        for case in registry._NodeTestCases
        if [node.op_type for node in case.model.graph.node] == [operator]
    }


def node_cases(operator):
    """The names of ONNX's own test cases for an operator."""
    return list(_node_cases(operator))


def _plain(value):
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return value.decode() if isinstance(value, bytes) else value


def _by_port(ports, formals, names, arrays):
    """A node's arrays by port. An empty name stands for an optional one that is left out."""
    first_names = {port.onnx or name: name for name, port in reversed(ports.items())}.values()
    onnx_names = {name: port.onnx or name for name, port in ports.items()}
    place_of = places(onnx_names, formals, first_names)
    port_at = {place: name for name, place in place_of.items()}
    given = [place for place, name in enumerate(names) if name]
    return {port_at[place]: np.asarray(array) for place, array in zip(given, arrays, strict=True)}


class OperatorPackage:
    """Inputs are arrays by port, in their logical types. `outputs` names ports (default: all)."""

    def __init__(self, name, folder=None):
        self._folder = folder or needs.REPOSITORY / "kernels" / name

    @functools.cached_property
    def package(self):
        return load_package(self._folder, needs.REPOSITORY / "templates")

    def run(self, inputs, attrs=None, outputs=None, tunables=None, profile=None):
        """Each variant's outputs, the chosen variant first."""
        results = {}
        for plan in self._plans(inputs, attrs, outputs, tunables, profile):
            data = shared_gpu(profile).run(*make_job(self.package, plan, input_bytes(plan, inputs)))
            results[plan.variant] = read_outputs(plan, data)
        return results

    def reference(self, inputs, attrs=None, outputs=None):
        request = self._request(inputs, attrs, outputs, None)
        asked = question(self.package, request, plan_anywhere(self.package, request).tensors)
        return _references.ask(self.package, asked, inputs)

    def check(
        self,
        inputs,
        attrs=None,
        outputs=None,
        tunables=None,
        profile=None,
        expected=None,
        tolerance=1e-5,
        rel_tolerance=1e-5,
        allow_nan=False,
    ):
        """Assert that every variant matches `expected`, or onnxruntime. Returns their ids."""
        plans = self._plans(inputs, attrs, outputs or expected, tunables, profile)
        if expected is None:
            expected = self.reference(inputs, attrs, outputs)
        expected = {name: np.asarray(array) for name, array in expected.items()}
        shapes = {name: tuple(plans[0].tensors[name].shape) for name in expected}
        assert shapes == {name: array.shape for name, array in expected.items()}, shapes
        tolerances = dict.fromkeys(expected, Tolerance(tolerance, rel_tolerance, allow_nan))
        data, gpu = input_bytes(plans[0], inputs), shared_gpu(profile)
        faults = []
        for plan in plans:
            job, blobs = make_job(self.package, plan, data, expected)
            if wrong := wrong_outputs(plan, job, gpu.run(job, blobs), expected, tolerances):
                faults.append(f"variant {plan.variant}: {wrong}")
        given = {name: f"{array.dtype}{list(array.shape)}" for name, array in inputs.items()}
        assert not faults, "\n".join([f"{given} {attrs}", *faults])
        return [plan.variant for plan in plans]

    def check_node_case(self, name, profile=None):
        manifest = self.package.manifest
        case = _node_cases(manifest.name)[name]
        (node,) = case.model.graph.node
        ((inputs, outputs),) = case.data_sets
        schema, _ = find_schema(manifest.name, manifest.since_version)
        return self.check(
            _by_port(manifest.inputs, schema.inputs, node.input, inputs),
            {each.name: _plain(onnx.helper.get_attribute_value(each)) for each in node.attribute},
            profile=profile,
            expected=_by_port(manifest.outputs, schema.outputs, node.output, outputs),
            tolerance=case.atol,
            rel_tolerance=case.rtol,
        )

    def _request(self, inputs, attrs, outputs, tunables):
        return Request(
            {name: Tensor(array.dtype.name, array.shape) for name, array in inputs.items()},
            attrs=attrs or {},
            tunables=tunables or {},
            outputs=tuple(outputs or self.package.manifest.outputs),
        )

    def _plans(self, inputs, attrs, outputs, tunables, profile):
        gpu = shared_gpu(profile)
        device = planning_device(gpu.open(), gpu.profile)
        request = self._request(inputs, attrs, outputs, tunables)
        variants = runnable_variants(self.package, request, device)
        return [plan_variant(self.package, request, device, variant) for variant in variants]
