"""A test case's arrays: its inputs, and what its outputs should be."""

import json
from functools import cached_property

from wgslbuild.base.hashing import content_hash
from wgslbuild.packages.hub.cases import HubCase
from wgslbuild.packages.hub.planning.plan import BoundTensor, Plan
from wgslbuild.packages.package import Package
from wgslbuild.running.cases import tensors
from wgslbuild.running.cases.case import Expected
from wgslbuild.running.cases.comparison import Check, Tolerance
from wgslbuild.running.cases.fields import Field
from wgslbuild.running.cases.generators import generate, is_guessed
from wgslbuild.running.cases.references import NoReference
from wgslbuild.running.cases.references.library import References, question
from wgslbuild.running.cases.tensors import Array
from wgslbuild.running.executors.protocol import Skip


def output_field(name: str, port: BoundTensor) -> Field:
    """Narrow integers stay whole words, so that a value outside their range shows."""
    return Field(name, tensors.element_type(port.storage), port.shape)


class CaseData:
    """A case's arrays, each made when first needed. A cached result needs none.

    `plan` may be any variant's.
    """

    def __init__(self, package: Package, case: HubCase, plan: Plan, references: References) -> None:
        self._package = package
        self._case = case
        self._plan = plan
        self._references = references
        self._question = question(package, case.request, plan.tensors)

    @cached_property
    def inputs(self) -> dict[str, Array]:
        return {name: generate(name, tensor) for name, tensor in self._case.inputs.items()}

    @cached_property
    def input_keys(self) -> dict[str, str]:
        """A hash of each input's description, which is equal on every machine."""
        ports, inputs = self._plan.tensors, self._case.inputs
        described = {n: (t.dtype, t.shape, t.data, t.dist, ports.get(n)) for n, t in inputs.items()}
        return {name: content_hash(json.dumps(facts).encode()) for name, facts in described.items()}

    def input_bytes(self, name: str) -> bytes:
        return tensors.as_stored(name, self.inputs[name], self._plan.tensors[name]).tobytes()

    @cached_property
    def expected(self) -> Expected:
        arrays = {name: generate(name, self._case.outputs[name]) for name in self._carried}
        lacking = None if self._question["outputs"] else "the case asks for no output"
        if len(arrays) < len(self._question["outputs"]):
            try:
                arrays = self.from_reference() | arrays
            except NoReference as reason:
                own = "its own need the publisher's generator; " if self._distrusted else ""
                lacking = f"{own}{reason}"
        checks = [
            Check(name, output_field(name, self._plan.tensors[name]), array, self.tolerances[name])
            for name, array in arrays.items()
        ]
        return Expected(checks, Skip(f"no expected values: {lacking}") if lacking else None)

    def from_reference(self) -> dict[str, Array]:
        # A case gives an int64 port with 32-bit storage in the storage type.
        logical = {n: a.astype(self._plan.tensors[n].dtype) for n, a in self.inputs.items()}
        return self._references.ask(self._package, self._question, logical)

    @cached_property
    def tolerances(self) -> dict[str, Tolerance]:
        tolerances = {}
        for name, (dtype, _) in self._question["outputs"].items():
            tensor = self._case.outputs.get(name)
            stated = (tensor.tolerance, tensor.rel_tolerance) if tensor else self._case.tolerances
            tolerances[name] = Tolerance.of(dtype, *stated, bool(tensor and tensor.allow_nan))
        return tolerances

    @cached_property
    def key(self) -> str:
        """A hash of all that determines the expected values, beside the inputs."""
        case, origin = self._case, None
        if len(self._carried) < len(self._question["outputs"]):
            try:
                origin = self._references.version(self._package) or repr(
                    [check.key for check in self.expected.checks]
                )
            except NoReference:
                origin = "nothing"
        described = {name: (t.dtype, t.shape, t.data, t.dist) for name, t in case.outputs.items()}
        rules = repr((self._plan.tensors, self.tolerances, self._carried))
        return content_hash(json.dumps([described, self._question, rules, origin]).encode())

    @cached_property
    def _carried(self) -> list[str]:
        """The outputs whose expected values the case itself holds."""
        return [
            name
            for name, tensor in self._case.outputs.items()
            if tensor.data is not None and (is_guessed(tensor) or not self._distrusted)
        ]

    @cached_property
    def _distrusted(self) -> bool:
        """Published expected values are unusable if we cannot reproduce their inputs."""
        return (
            self._package.published
            and any(map(is_guessed, self._case.inputs.values()))
            and any(output.data is not None for output in self._case.outputs.values())
        )
