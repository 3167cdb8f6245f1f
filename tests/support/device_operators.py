"""Runs every variant of one of the repository's packages on numpy arrays."""

import atexit
import functools
import importlib
import os

import numpy as np
import onnx

import needs
from wgslbuild.base.hashing import content_hash
from wgslbuild.inputs.db.files import Files
from wgslbuild.inputs.project.profiles import BUILT_IN_PROFILES
from wgslbuild.packages.hub.planning.request import Request, Tensor
from wgslbuild.packages.package import load_package
from wgslbuild.running.cases.comparison import Check, Tolerance, wrong_outputs
from wgslbuild.running.cases.eligibility import plan_anywhere, planning_device, runnable_variants
from wgslbuild.running.cases.package import plan_trial
from wgslbuild.running.cases.references.library import References, question
from wgslbuild.running.cases.references.onnx_node import find_schema, places
from wgslbuild.running.cases.scripts import Scripts
from wgslbuild.running.cases.tensors import as_stored
from wgslbuild.running.executors.executor import Executor

ENGINE = os.environ.get("WGSLBUILD_TEST_ENGINE", "naga")
_TIMEOUT_SECONDS = 300

_scripts = Scripts(Files(str(needs.REPOSITORY)))
_references = References(_scripts)
atexit.register(_scripts.close)


@functools.cache
def shared_gpu(profile):
    needs.adapter()
    gpu = Executor(ENGINE, profile and BUILT_IN_PROFILES[profile], _TIMEOUT_SECONDS)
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
            trial = self._trial(plan, inputs)
            data = shared_gpu(profile).run(trial.program, trial.blobs).outputs
            results[plan.variant] = {n: field.read(data[n]) for n, (field,) in trial.fields.items()}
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
        allowed, faults = Tolerance(tolerance, rel_tolerance, allow_nan), []
        for plan in plans:
            trial = self._trial(plan, inputs)
            checks = [Check(n, trial.fields[n][0], array, allowed) for n, array in expected.items()]
            program = trial.marked(checks)
            data = shared_gpu(profile).run(program, trial.blobs).outputs
            if wrong := wrong_outputs(program, data, checks):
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

    def _trial(self, plan, inputs):
        data = {
            name: as_stored(name, array, plan.tensors[name]).tobytes()
            for name, array in inputs.items()
        }
        return plan_trial(self.package, plan, {n: (content_hash(d), d) for n, d in data.items()})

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
        return [self.package.planner.plan(request, device, variant) for variant in variants]
