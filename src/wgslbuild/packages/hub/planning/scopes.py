"""The names that expressions and templates see, and the evaluation of a manifest's formulas."""

from collections.abc import Iterable, Mapping
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.jsontext import JsonPath
from wgslbuild.packages.hub.dialect.expressions import HubExpressionCompiler
from wgslbuild.packages.hub.dialect.faults import Fault, LimitError, LimitFault
from wgslbuild.packages.hub.dialect.globals import CONSTANTS
from wgslbuild.packages.hub.dialect.printing import printed
from wgslbuild.packages.hub.dialect.template import ManifestExpression, Read
from wgslbuild.packages.hub.dialect.values import (
    EXACT,
    INTEGERS,
    NUMBERS,
    Scope,
    TemplateFunction,
    Value,
    imported,
    kind_of,
)
from wgslbuild.packages.hub.dtypes import DTYPES, MAX_RANK
from wgslbuild.packages.hub.manifest.model import Derives, Formula, Manifest
from wgslbuild.packages.hub.planning.device import FOLD_WIDTH
from wgslbuild.packages.hub.planning.functions import FUNCTIONS, host_function
from wgslbuild.packages.hub.planning.plan import BoundTensor
from wgslbuild.packages.hub.planning.request import Request
from wgslbuild.webgpu.device import Device

SCOPE_NAMES = frozenset(
    {
        *CONSTANTS,
        *FUNCTIONS,
        *("shapes", "ranks", "tensorDtypes", "dtypes", "logicalDtypes", "present"),
        *("attrs", "args", "tunables", "repeat", "derive", "device"),
        *("DISPATCH_FOLD_WIDTH", "f16Ok"),
    }
)
RESERVED_NAMES = SCOPE_NAMES | {"env", "constants", "source", "range", "loop", "namespace", "dict"}


def request_scope(
    manifest: Manifest, request: Request, tensors: Mapping[str, BoundTensor], device: Device
) -> Scope:
    """The manifest scope, before its derives."""
    ports = manifest.ports
    typed = {dtype: tensor for name, tensor in tensors.items() if (dtype := ports[name].dtype)}
    data = {
        "shapes": {name: tensor.shape for name, tensor in tensors.items()},
        "ranks": {name: len(tensor.shape) for name, tensor in tensors.items()},
        "tensorDtypes": {name: tensor.storage for name, tensor in tensors.items()},
        "dtypes": {name: DTYPES[tensor.storage].wgsl for name, tensor in typed.items()},
        "logicalDtypes": {name: tensor.dtype for name, tensor in typed.items()},
        "present": {name: name in tensors for name in (*ports, *manifest.args)},
        "attrs": request.attrs,
        "args": request.args,
        "tunables": {**manifest.tunables, **request.tunables},
        "repeat": {},
        "derive": {},
        "device": {
            "features": _set(device.features),
            "wgslLanguageFeatures": _set(device.language_features or frozenset()),
            "limits": device.limits,
            "adapterInfo": device.adapter_info,
        },
        "DISPATCH_FOLD_WIDTH": FOLD_WIDTH,
        "f16Ok": host_function(
            "f16Ok",
            lambda dtype: dtype not in ("f16", "float16") or "shader-f16" in device.features,
        ),
    }
    return {**CONSTANTS, **FUNCTIONS, **imported(data)}


def _set(names: frozenset[str]) -> dict[str, TemplateFunction]:
    return {"has": host_function("has", lambda name: isinstance(name, str) and name in names)}


def shown(value: Value) -> str:
    """A value, for a message."""
    if isinstance(value, int | float) or (
        isinstance(value, list) and len(value) <= 8 and all(type(v) in NUMBERS for v in value)
    ):
        return printed(value)
    return repr(value[:40]) if isinstance(value, str) else kind_of(value)


class FormulaError(InputError):
    """A formula has no value. Where the format allows it, this only rules a variant out."""

    def __init__(self, document: JsonDocument, path: JsonPath, fault: Fault) -> None:
        super().__init__(fault.message)
        self.cause = fault.message
        self.diagnostics = [_cannot_evaluate(document, path, fault)]


def _cannot_evaluate(document: JsonDocument, path: JsonPath, fault: Fault) -> Diagnostic:
    problem = f"cannot be evaluated: {fault.message}"
    return document.diagnostic("error", "template", path, problem, fault.hint)


class Formulas:
    """Evaluates a manifest's formulas. Each distinct expression is compiled once."""

    def __init__(
        self, document: JsonDocument, compiler: HubExpressionCompiler | None = None
    ) -> None:
        self.document = document
        self._compiler = compiler
        self._compiled: dict[str, ManifestExpression] = {}

    def compile(self, text: str) -> ManifestExpression:
        if text not in self._compiled:
            self._compiled[text] = ManifestExpression(text, self._compiler)
        return self._compiled[text]

    def faults(
        self, formulas: Iterable[Formula], known: set[str] | None = None
    ) -> list[Diagnostic]:
        """Returns syntax errors, and with `known` also the uses of any other name."""
        diagnostics = []
        for formula in formulas:
            for leaf in formula.expressions():
                try:
                    expression = self.compile(leaf.source)
                    if known is not None:
                        expression.check_names(known)
                except Fault as fault:
                    diagnostics.append(_cannot_evaluate(self.document, leaf.path, fault))
        return diagnostics

    def names(self, formula: Formula) -> set[str]:
        return {name for leaf in formula.expressions() for name in self.compile(leaf.source).names}

    def reads(self, formula: Formula) -> list[Read]:
        return [read for leaf in formula.expressions() for read in self.compile(leaf.source).reads]

    def error(self, path: JsonPath, problem: str, hint: str | None = None) -> Exception:
        return InputError.of([self.document.diagnostic("error", "input", path, problem, hint)])

    def value(self, formula: Formula, scope: Scope) -> Value:
        source = formula.source
        if isinstance(source, (list, dict)):
            values = {key: self.value(member, scope) for key, member in formula.members().items()}
            return values if isinstance(source, dict) else list(values.values())
        try:
            return self.compile(source).evaluate(scope) if type(source) is str else imported(source)
        except LimitFault as fault:
            raise LimitError.of([_cannot_evaluate(self.document, formula.path, fault)]) from None
        except Fault as fault:
            raise FormulaError(self.document, formula.path, fault) from None

    def count(self, formula: Formula, scope: Scope, most: float) -> int:
        value = self.value(formula, scope)
        if not is_count(value, most):
            raise self.error(
                formula.path, f"must give an integer from 0 to {most}, not {shown(value)}"
            )
        return int(value)

    def derived(self, derives: Derives, outer: Scope) -> Scope:
        """A new scope: `outer` with these derives."""
        scope = inner_scope(outer)
        for name, formula in derives.items():
            define(scope, name, self.value(formula, scope))
        return scope


def is_count(value: Value, most: float) -> bool:
    return type(value) in INTEGERS and bool(0 <= value <= most)


def is_shape(value: Value) -> bool:
    is_short = isinstance(value, list) and len(value) <= MAX_RANK
    return is_short and all(is_count(size, EXACT) for size in value)


def inner_scope(outer: Scope) -> Scope:
    return outer | {"derive": outer["derive"].copy()}


def define(scope: Scope, name: str, value: Any) -> None:
    scope[name] = scope["derive"][name] = value
