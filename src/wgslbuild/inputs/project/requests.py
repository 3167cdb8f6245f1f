"""The config's `[[request]]` tables: the calls of operators that an application makes."""

from typing import Any, NamedTuple

from wgslbuild.base.cursor import Cursor, is_number

_KEYS = ("operator", "inputs", "attrs", "args", "outputs")
_MAX_RANK = 64
_MAX_SIZE = 2**53


class OperatorCall(NamedTuple):
    """A call in the form that the plan file stores and the JavaScript executor compares."""

    inputs: dict[str, dict[str, Any]]
    """The `dtype` and `shape` of each."""
    attrs: dict[str, Any]
    args: dict[str, Any]
    outputs: dict[str, list[int] | bool]
    """Those that the caller names: each with a shape, or `True` to infer one."""


class RequestConfig(NamedTuple):
    table: Cursor
    operator: str
    call: OperatorCall


def read_request(table: Cursor) -> RequestConfig:
    table.is_object(_KEYS, required=("operator",), what="setting")
    inputs = {name: _tensor(at) for name, at in table["inputs"].entries().items()}
    call = OperatorCall(
        inputs, _values(table["attrs"]), _values(table["args"]), _outputs(table["outputs"])
    )
    return RequestConfig(table, table["operator"].name() or "", call)


def _tensor(at: Cursor) -> dict[str, Any]:
    """A bare list is the shape of a float32 tensor."""
    if type(at.value) is list:
        return {"dtype": "float32", "shape": _shape(at)}
    if at.check(type(at.value) is dict, "a shape such as [2, 3], or a table with a dtype and one"):
        at.is_object(("dtype", "shape"), required=("shape",), what="setting")
    return {"dtype": at["dtype"].name() or "float32", "shape": _shape(at["shape"])}


def _shape(at: Cursor) -> list[int]:
    sizes = [size.whole(0, _MAX_SIZE) or 0 for size in at.items(may_be_empty=True)]
    if len(sizes) > _MAX_RANK:
        at.fault(f"has more than {_MAX_RANK} dimensions")
    return sizes


def _outputs(at: Cursor) -> dict[str, list[int] | bool]:
    if type(at.value) is not dict:
        return dict.fromkeys(at.texts(), True)
    return {name: item.value is True or _shape(item) for name, item in at.entries().items()}


def _values(table: Cursor) -> dict[str, Any]:
    for at in table.entries().values():
        _check_value(at)
    return dict(table.value) if type(table.value) is dict else {}


def _check_value(at: Cursor) -> None:
    """TOML's dates, infinities and NaN have no place in JSON."""
    if type(at.value) in (list, dict):
        for item in at.one_or_many() if type(at.value) is list else at.entries().values():
            _check_value(item)
    else:
        is_plain = type(at.value) in (str, bool) or is_number(at.value)
        at.check(is_plain, "a finite number, a string, a boolean or a list")
