"""A test case's arrays: its inputs, and what its outputs should be."""

import json
from functools import cached_property
from typing import NamedTuple

from wgslbuild.base.hashing import content_hash
from wgslbuild.packages.hub.cases import HubCase
from wgslbuild.packages.hub.planning.plan import Plan
from wgslbuild.packages.package import Package
from wgslbuild.running.comparison import DEFAULT_TOLERANCES, Tolerance
from wgslbuild.running.generators import generate, is_guessed
from wgslbuild.running.jobs import input_bytes
from wgslbuild.running.references import NoReference
from wgslbuild.running.references.library import References, question
from wgslbuild.running.tensors import Array


class Expected(NamedTuple):
    arrays: dict[str, Array]
    lacking: NoReference | None
    """Why some output is not among `arrays`."""


class CaseData:
    """Made when first asked for, which a cached result never does. `plan` is any variant's."""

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
    def input_bytes(self) -> dict[str, bytes]:
        return input_bytes(self._plan, self.inputs)

    @cached_property
    def expected(self) -> Expected:
        if not self._question["outputs"]:
            return Expected({}, NoReference("the case asks for no output"))
        arrays = {name: generate(name, self._case.outputs[name]) for name in self._carried}
        if len(arrays) < len(self._question["outputs"]):
            try:
                arrays = self.from_reference() | arrays
            except NoReference as reason:
                if self._distrusted:
                    reason = NoReference(f"its own need the publisher's generator; {reason}")
                return Expected(arrays, reason)
        return Expected(arrays, None)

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
            absent = DEFAULT_TOLERANCES.get(dtype, 0.0) if stated == (None, None) else 0.0
            tolerances[name] = Tolerance(
                stated[0] or absent, stated[1] or absent, bool(tensor and tensor.allow_nan)
            )
        return tolerances

    @cached_property
    def key(self) -> str:
        """Stands for all the data. It hashes descriptions, which are equal on every machine."""
        case, origin = self._case, None
        if len(self._carried) < len(self._question["outputs"]):
            try:
                origin = self._references.version(self._package) or repr(
                    [content_hash(array.tobytes()) for array in self.expected.arrays.values()]
                )
            except NoReference:
                origin = "nothing"
        described = [
            {
                name: (tensor.dtype, tensor.shape, tensor.data, tensor.dist)
                for name, tensor in group.items()
            }
            for group in (case.inputs, case.outputs)
        ]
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
