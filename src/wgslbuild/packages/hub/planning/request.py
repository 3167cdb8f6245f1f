"""What a caller asks of an operator. Tensor contents never influence planning."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.document import JsonDocument
from wgslbuild.packages.hub.dialect.values import EXACT
from wgslbuild.packages.hub.dtypes import MAX_RANK

if TYPE_CHECKING:
    from wgslbuild.packages.hub.manifest.model import Manifest

T = TypeVar("T")

_REASONS_SHOWN = 3
_SETTINGS = ("attrs", "args", "tunables")


class Tensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Request:
    tensors: Mapping[str, Tensor]
    """By port. Required outputs that are left out are inferred."""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    args: Mapping[str, Any] = field(default_factory=dict)
    tunables: Mapping[str, Any] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()
    """Optional outputs to infer too."""
    output_shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """Shapes that the caller gives for some of `outputs`. Their dtypes are still inferred."""


class RefusedRequest(InputError):
    """The operator does not accept this request. It is not an error in the package."""

    default_code = "request"

    def __init__(
        self,
        message: str,
        hint: str | None = None,
        *,
        reason: str = "request",
        rejected: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message, hint=hint)
        self.reason = reason
        """`request`, `dtype` or `no variant`."""
        self.rejected = dict(rejected or {})


def first_reasons(rejected: Mapping[str, str]) -> list[str]:
    """Returns enough reasons for a message, since most variants are rejected for the same few."""
    return list(dict.fromkeys(rejected.values()))[:_REASONS_SHOWN]


def by_port(manifest: "Manifest", inputs: Mapping[str, T]) -> dict[str, T]:
    """A call's inputs under their ports' names, where it has used ONNX's."""
    names: dict[str, str] = {}
    for name in inputs:
        port = manifest.port_name(name)
        if port in manifest.outputs and port not in manifest.inputs:
            raise RefusedRequest(f"'{name}' is an output, not an input", "list it under outputs")
        if names.setdefault(port, name) != name:
            raise RefusedRequest(f"'{names[port]}' and '{name}' are the same input")
    return {port: inputs[name] for port, name in names.items()}


def call_request(
    manifest: "Manifest",
    inputs: Mapping[str, Tensor],
    attrs: Mapping[str, Any],
    args: Mapping[str, Any],
    outputs: Mapping[str, Any],
) -> Request:
    """An application's call. `outputs` has those that it asks for, each with any shape it gives."""
    inputs = by_port(manifest, inputs)
    shapes = {name: tuple(shape) for name, shape in outputs.items() if isinstance(shape, list)}
    return Request(inputs, attrs, args, outputs=tuple(outputs), output_shapes=shapes)


def read_tensor(at: Cursor) -> Tensor:
    at.is_object(required=("dtype", "shape"))
    shape = tuple(item.whole() or 0 for item in at["shape"].items(may_be_empty=True))
    if len(shape) > MAX_RANK or max(shape, default=0) > EXACT:
        at["shape"].fault(f"is past the limit of {MAX_RANK} dimensions, each 2**53 at most")
        shape = ()
    return Tensor(at["dtype"].text() or "", shape)


def read_settings(at: Cursor) -> dict[str, Any]:
    """A request's `attrs`, `args` and `tunables`."""
    return {key: at[key].value if at[key].is_object() else {} for key in _SETTINGS}


def read_request(document: JsonDocument) -> Request:
    root = Cursor.root(document)
    root.is_object(("name", "tensors", "outputs", *_SETTINGS), required=["tensors"])
    request = Request(
        {name: read_tensor(entry) for name, entry in root["tensors"].entries().items()},
        outputs=tuple(item.text() or "" for item in root["outputs"].items(may_be_empty=True)),
        **read_settings(root),
    )
    root.faults.raise_faults()
    return request
