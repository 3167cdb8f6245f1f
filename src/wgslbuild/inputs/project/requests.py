"""The config's `[[request]]` tables: the calls of operators that an application makes."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from wgslbuild.base.cursor import IDENTIFIER, Cursor, is_number
from wgslbuild.base.diagnostics import suggest

_KEYS = ("operator", "inputs", "attrs", "args", "outputs", "axes")
_MAX_RANK = 64
_MAX_SIZE = 2**53

Shape = list[int | str]
"""A string is the name of an axis."""
Point = dict[str, int]
"""A size for each named axis."""


class OperatorCall(NamedTuple):
    """A call in the form that the plan file stores and the JavaScript executor compares."""

    inputs: dict[str, dict[str, Any]]
    """The `dtype` and `shape` of each."""
    attrs: dict[str, Any]
    args: dict[str, Any]
    outputs: dict[str, Shape | bool]
    """Those that the caller names: each with a shape, or `True` to infer one."""
    axes: dict[str, list[int]]
    """The least and the greatest size of each."""

    def shapes(self, port_name: Callable[[str], str]) -> dict[str, Shape]:
        """All that it gives, by port."""
        given = {name: shape for name, shape in self.outputs.items() if isinstance(shape, list)}
        return given | {port_name(name): tensor["shape"] for name, tensor in self.inputs.items()}

    def at(self, point: Point) -> "OperatorCall":
        """The call with these sizes in place of its axes' names."""

        def sized(shape: Shape) -> Shape:
            return [point[size] if isinstance(size, str) else size for size in shape]

        inputs = {name: {**t, "shape": sized(t["shape"])} for name, t in self.inputs.items()}
        outputs = {n: sized(s) if isinstance(s, list) else s for n, s in self.outputs.items()}
        return self._replace(inputs=inputs, outputs=outputs, axes={})


class RequestConfig(NamedTuple):
    table: Cursor
    operator: str
    call: OperatorCall


def read_request(table: Cursor) -> RequestConfig:
    table.is_object(_KEYS, required=("operator",), what="setting")
    axes = {name: _range(at) for name, at in table["axes"].entries(IDENTIFIER).items()}
    inputs = {name: _tensor(at, axes) for name, at in table["inputs"].entries().items()}
    outputs = _outputs(table["outputs"], axes)
    call = OperatorCall(inputs, _values(table["attrs"]), _values(table["args"]), outputs, axes)
    used = {size for shape in call.shapes(str).values() for size in shape}
    for name in axes:
        if name not in used:
            table["axes"][name].fault("is in no shape", f'write "{name}" in place of a size')
    return RequestConfig(table, table["operator"].name() or "", call)


def _range(at: Cursor) -> list[int]:
    is_pair = type(at.value) is list and len(at.value) == 2
    if not at.check(is_pair, "the least and the greatest size, such as [1, 4096]"):
        return [0, 0]
    first, last = (size.whole(0, _MAX_SIZE) for size in at.items())
    if first is not None and last is not None and first > last:
        at.fault("must give the least size first")
    return [first or 0, last or 0]


def _tensor(at: Cursor, axes: Collection[str]) -> dict[str, Any]:
    """A bare list is the shape of a float32 tensor."""
    if type(at.value) is list:
        return {"dtype": "float32", "shape": _shape(at, axes)}
    if at.check(type(at.value) is dict, "a shape such as [2, 3], or a table with a dtype and one"):
        at.is_object(("dtype", "shape"), required=("shape",), what="setting")
    return {"dtype": at["dtype"].name() or "float32", "shape": _shape(at["shape"], axes)}


def _size(at: Cursor, axes: Collection[str]) -> int | str:
    if not isinstance(name := at.value, str):
        return at.whole(0, _MAX_SIZE) or 0
    if name not in axes:
        hint = suggest(name, axes) or f"give its range, such as axes.{name} = [1, 4096]"
        at.fault(f"is '{name}', which is not one of the request's axes", hint)
    return name


def _shape(at: Cursor, axes: Collection[str]) -> Shape:
    sizes = [_size(size, axes) for size in at.items(may_be_empty=True)]
    if len(sizes) > _MAX_RANK:
        at.fault(f"has more than {_MAX_RANK} dimensions")
    return sizes


def _outputs(at: Cursor, axes: Collection[str]) -> dict[str, Shape | bool]:
    if type(at.value) is not dict:
        return dict.fromkeys(at.texts(), True)
    return {name: item.value is True or _shape(item, axes) for name, item in at.entries().items()}


def _values(table: Cursor) -> dict[str, Any]:
    for at in table.entries().values():
        _check_value(at)
    return dict(table.value) if type(table.value) is dict else {}


def _check_value(at: Cursor) -> None:
    """Refuses TOML's dates, infinities and NaN, which have no place in JSON."""
    if type(at.value) in (list, dict):
        for item in at.one_or_many() if type(at.value) is list else at.entries().values():
            _check_value(item)
    else:
        is_plain = type(at.value) in (str, bool) or is_number(at.value)
        at.check(is_plain, "a finite number, a string, a boolean or a list")
