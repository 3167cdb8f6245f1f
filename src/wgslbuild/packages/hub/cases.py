"""Reading `test.json` and `bench.json`.

Their full key sets are not published. What is not understood is kept and reported as unsupported.
"""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

from wgslbuild.base.cursor import is_number
from wgslbuild.base.diagnostics import Diagnostic, suggest
from wgslbuild.base.document import JsonDocument
from wgslbuild.packages.hub.manifest import requirements
from wgslbuild.packages.hub.manifest.cursor import Cursor, report_repeats, without_comments
from wgslbuild.packages.hub.planning.request import Request, Tensor, read_settings, read_tensor
from wgslbuild.webgpu.device import DEFAULT_LIMITS, Needs

_FILE_KEYS = ("cases", "fixtureArrays", "tunableSpace")
_CASE_KEYS = (
    *("name", "inputs", "outputs", "attrs", "args", "tunables", "tolerance", "relTolerance"),
    *("requires", "skipGpu", "provenance", "preset", "vars", "tunableSpace", "bench"),
)
_DIST_KEYS = ("dist", "seed", "scale", "min", "max", "mod")
_TENSOR_KEYS = ("dtype", "shape", "data", "tolerance", "relTolerance", "allowNaN", *_DIST_KEYS)
_DISTS = ("normal", "uniform", "randint", "linearMod", "empty")
_DATA_KINDS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    # kind: required keys, optional keys
    "values": (("values",), ()),
    "constant": (("value",), ()),
    "negativeInfinity": ((), ()),
    "cycle": (("values",), ()),
    "linspace": (("start", "end"), ()),
    "fillFloat32": (("sinStep", "cosStep"), ("scale", "offset")),
}
_FIXTURE_PREFIX = "#/fixtureArrays/"
_Tolerances = tuple[float | None, float | None]


class CaseTensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    data: dict[str, Any] | None
    """As in the file, with a `$ref` replaced by its list."""
    dist: dict[str, Any] | None
    tolerance: float | None
    """Its own, or else its case's."""
    rel_tolerance: float | None
    allow_nan: bool
    supported: bool
    """Whether we know how to make its elements."""


class Metric(NamedTuple):
    type: str
    name: str | None
    value: Any
    """A number or an expression."""


class HubCase(NamedTuple):
    name: str
    index: int  # type: ignore[assignment]
    line: int
    request: Request
    inputs: dict[str, CaseTensor]
    outputs: dict[str, CaseTensor]
    tolerances: _Tolerances
    """Absolute and relative, for the outputs that it does not list."""
    requires: Needs
    skip: str | None
    preset: str | None
    vars: dict[str, Any]
    tunable_space: dict[str, list[Any]]
    metrics: list[Metric]


class HubSuite(NamedTuple):
    file: str
    cases: list[HubCase]
    unsupported: list[Diagnostic]
    text: str


def read_suite(document: JsonDocument) -> HubSuite:
    return _SuiteReader(document).read()


class _SuiteReader:
    def __init__(self, document: JsonDocument) -> None:
        self._document = document
        # A cursor of its own, as the faults that it finds on the way are a manifest's only.
        self._root = Cursor.root(document).holding(without_comments(Cursor.root(document)))
        self._unsupported: list[Diagnostic] = []

    def read(self) -> HubSuite:
        root = self._root
        self._object(root, _FILE_KEYS, ["cases"])
        root["fixtureArrays"].is_object()
        space = _tunable_space(root["tunableSpace"])
        items = root["cases"].items(may_be_empty=True)
        cases = [self._case(item, index, space) for index, item in enumerate(items)]
        named = zip(cases, items, strict=True)
        report_repeats(((case.name or None, item["name"]) for case, item in named), "case name")
        root.faults.raise_faults()
        return HubSuite(self._document.file, cases, self._unsupported, self._document.text)

    def _note(self, at: Cursor, what: str, word: str, known: Collection[str]) -> None:
        hint = suggest(word, known)
        self._unsupported.append(
            self._document.diagnostic(
                "warning",
                "unsupported",
                at.path,
                f"is an unsupported {what}; it is kept as it is",
                hint if hint and hint.endswith("?") else None,
            )
        )

    def _object(self, at: Cursor, known: Collection[str], required: Collection[str] = ()) -> bool:
        """Whether it has only known keys."""
        keys = at.value if at.is_object(required=required) else ()
        unknown = [key for key in keys if key not in known]
        for key in unknown:
            self._note(at[key], "key", key, known)
        return not unknown

    def _known(self, at: Cursor, what: str, known: Collection[str]) -> bool:
        word = at.text()
        if word is not None and word not in known:
            self._note(at, f"{what}, '{word}'", word, known)
        return word is None or word in known

    def _case(self, at: Cursor, index: int, space: dict[str, list[Any]]) -> HubCase:
        self._object(at, _CASE_KEYS, ["name"])
        tolerances = _tolerances(at, (None, None))
        inputs, outputs = (
            {name: self._tensor(entry, tolerances) for name, entry in at[side].entries().items()}
            for side in ("inputs", "outputs")
        )
        tensors = {name: Tensor(t.dtype, t.shape) for name, t in {**outputs, **inputs}.items()}
        self._object(at["bench"], ("primary", "metrics"))
        metrics = [self._metric(item) for item in at["bench"]["metrics"].items(may_be_empty=True)]
        requires = self._requirements(at["requires"])
        skip = at["skipGpu"]
        return HubCase(
            at["name"].name() or "",
            index,
            self._document.place(at.path)[0],
            Request(tensors, **read_settings(at)),
            inputs,
            outputs,
            tolerances,
            requires,
            skip["reason"].text() or "marked skipGpu" if skip and skip.value else None,
            at["preset"].text(),
            at["vars"].value if at["vars"].is_object() else {},
            _tunable_space(at["tunableSpace"]) or space,
            [metric for metric in metrics if metric],
        )

    def _requirements(self, at: Cursor) -> Needs:
        self._object(at, requirements.KEYS)
        known = {key: at[key].value for key in requirements.KEYS if at[key]}
        if not self._object(at["limits"], DEFAULT_LIMITS):
            known["limits"] = {k: v for k, v in known["limits"].items() if k in DEFAULT_LIMITS}
        if features := at["features"].items(may_be_empty=True):
            known["features"] = [
                feature.value
                for feature in features
                if self._known(feature, "feature", requirements.FEATURES)
            ]
        return requirements.read_requirements(at.holding(known), Needs())

    def _metric(self, at: Cursor) -> Metric | None:
        self._object(at, ("type", "value", "name"), ["type"])
        if not self._known(at["type"], "metric", ("bandwidth", "gflops")):
            return None
        if type(at.value) is dict and not at["value"]:
            at.fault("has no 'value'")
        return Metric(at["type"].value, at["name"].text(), at["value"].formula().source)

    def _tensor(self, at: Cursor, tolerances: _Tolerances) -> CaseTensor:
        dtype, shape = read_tensor(at)
        supported = type(at.value) is not dict or self._object(at, _TENSOR_KEYS)
        supported &= self._known(at["dist"], "distribution", _DISTS)
        data = None
        if at["data"].is_object(required=["kind"]):
            data, known = self._data(at["data"], math.prod(shape))
            supported &= known
        dist = {key: at[key].value for key in _DIST_KEYS if at[key]} if at["dist"] else None
        absolute, scaled = _tolerances(at, tolerances)
        allow_nan = at["allowNaN"].boolean()
        return CaseTensor(dtype, shape, data, dist, absolute, scaled, allow_nan, supported)

    def _data(self, at: Cursor, elements: int) -> tuple[dict[str, Any], bool]:
        """The data with its fixture in place, and whether all of it is understood."""
        data, kind = dict(at.value), at["kind"].value
        if not self._known(at["kind"], "data kind", _DATA_KINDS) or type(kind) is not str:
            return data, False
        required, optional = _DATA_KINDS[kind]
        known = self._object(at, ("kind", *required, *optional), required)
        if "values" in required and (values := self._values(at["values"])) is not None:
            data["values"] = values
            if kind == "values" and len(values) != elements:
                at["values"].fault(f"has {len(values)} values for a shape of {elements} elements")
            elif elements and not values:
                at["values"].fault("must not be an empty list")
        return data, known

    def _values(self, at: Cursor) -> list[Any] | None:
        if at["$ref"]:
            fixtures = self._root["fixtureArrays"]
            names = fixtures.value if type(fixtures.value) is dict else ()
            reference = at["$ref"].choice(
                [_FIXTURE_PREFIX + name for name in names], f"'{_FIXTURE_PREFIX}' and a name there"
            )
            if reference is None:
                return None
            at = fixtures[reference.removeprefix(_FIXTURE_PREFIX)]
        return list(at.value) if at.check(type(at.value) is list, "a list") else None


def _tolerances(at: Cursor, inherited: _Tolerances) -> _Tolerances:
    def read(entry: Cursor, default: float | None) -> float | None:
        holds = is_number(entry.value) and entry.value >= 0
        return float(entry.value) if entry.check(holds, "a number from 0 up") else default

    return read(at["tolerance"], inherited[0]), read(at["relTolerance"], inherited[1])


def _tunable_space(at: Cursor) -> dict[str, list[Any]]:
    return {name: [item.value for item in entry.items()] for name, entry in at.entries().items()}
