"""Reading a pass's bindings, and resolving each to a port, an intermediate or a uniform."""

from wgslbuild.base.cursor import IDENTIFIER, is_number
from wgslbuild.base.diagnostics import suggest
from wgslbuild.packages.hub.dtypes import DTYPES
from wgslbuild.packages.hub.manifest.cursor import FORBIDDEN_KEYS, Cursor, report_repeats
from wgslbuild.packages.hub.manifest.model import (
    Formula,
    Intermediate,
    PassBinding,
    PassUniformField,
    Port,
)

_ENTRY_KEYS = ("name", "arg", "scratch", "buffer", "elementType", "length", "struct", "structName")
_FIELD_KEYS = ("name", "type", "value", "default", "required", "internal")
_BUFFERS = ("read-only-storage", "storage", "uniform")
Intermediates = dict[str, Intermediate]


class BindingReader:
    def __init__(self, table: Cursor, inputs: dict[str, Port], outputs: dict[str, Port]) -> None:
        self._outputs = outputs
        self._ports = {**outputs, **inputs}
        self._table = {
            handle: (self._entry(entry, handle, None), entry)
            for handle, entry in table.entries(IDENTIFIER).items()
        }

    def read(self, at: Cursor, intermediates: Intermediates) -> tuple[PassBinding, ...]:
        items = at.items()
        parsed = [(self._item(item, intermediates), item) for item in items]
        sound = [(binding, item) for binding, item in parsed if binding]
        report_repeats(((binding.name, item) for binding, item in sound), "variable name")
        _report_conflicts(sound)
        return tuple(binding for binding, _ in sound)

    def _item(self, at: Cursor, intermediates: Intermediates) -> PassBinding | None:
        if type(at.value) is not str:
            binding, entry = self._entry(at, None, intermediates), at
        elif at.value in self._table:
            binding, entry = self._table[at.value]
        elif at.value in self._ports or at.value in intermediates:
            entry = at.holding({})
            binding = self._entry(entry, at.value, intermediates)
        else:
            hint = suggest(at.value, {*self._table, *self._ports, *intermediates})
            at.fault(f"is '{at.value}', which is no binding handle, port or intermediate", hint)
            return None
        if binding is None or binding.buffer == "uniform":
            return binding
        if not entry["scratch"] and binding.name in intermediates:
            return binding._replace(resource=binding.name, scratch=True)
        known, what = (
            (intermediates, "an intermediate") if binding.scratch else (self._ports, "a port")
        )
        if binding.resource not in known:
            hint = suggest(binding.resource or "", known)
            if binding.resource in intermediates:
                hint = "bind an intermediate with 'scratch', not 'arg'"
            at.fault(f"binds '{binding.resource}', which is not {what} here", hint)
        return binding

    def _entry(
        self, at: Cursor, handle: str | None, intermediates: Intermediates | None
    ) -> PassBinding | None:
        """`intermediates` is `None` in the top-level table, which knows no variant."""
        if not at.is_object(_ENTRY_KEYS):
            return None
        port_name, scratch = at["arg"].name(), at["scratch"].name()
        name = _variable_name(at["name"]) or handle or port_name or scratch
        if name is None:
            if not at["name"]:
                at.fault("has no 'name', 'arg' or 'scratch'")
            return None
        if name in FORBIDDEN_KEYS and not at["name"]:
            at.fault(f"takes the name '{name}', which is forbidden", "give it another 'name'")
        buffer = at["buffer"].choice(_BUFFERS)
        if at["struct"] or buffer == "uniform":
            if name in self._ports:
                at.fault(
                    f"is a uniform with the name of the port '{name}'",
                    "rename it: the Hub's loader would take the tensor for its values",
                )
            return _uniform(at, name, buffer)
        if at["structName"]:
            at["structName"].fault("is only for a uniform")

        if scratch is None and name in (intermediates or {}):
            scratch = name
        port = None if scratch else self._ports.get(port_name or name)
        element = at["elementType"].name()
        if intermediates is None and port is None and not (element and (buffer or scratch)):
            at.fault(
                "binds no port, so it needs 'elementType', and 'buffer' or 'scratch'",
                "the top-level table is resolved without any variant's intermediates",
            )
        if element is None and port:
            element = _port_element(port)
        elif element is None and intermediates and scratch in intermediates:
            element = DTYPES[intermediates[scratch].dtype].wgsl
        writable = port is None or port.name in self._outputs
        buffer = buffer or ("storage" if writable else "read-only-storage")
        resource, length = scratch or port_name or name, _length(at["length"])
        return PassBinding(name, buffer, resource, bool(scratch), element, length, "", (), at.path)


def _port_element(port: Port) -> str | None:
    dtype = port.storage or port.dtype
    return dtype and (DTYPES[dtype].wgsl if dtype in DTYPES else f"${dtype}")


def _length(at: Cursor) -> int | str | None:
    if type(at.value) is str:
        return at.name(rf"\${IDENTIFIER}", "a positive integer or '$name'")
    return at.whole(1)


def _variable_name(at: Cursor) -> str | None:
    name = at.name(IDENTIFIER)
    if name in FORBIDDEN_KEYS:
        at.fault("is a forbidden name: every JavaScript object has it")
    return name


def _uniform(at: Cursor, name: str, buffer: str | None) -> PassBinding:
    if not at["struct"]:
        at.fault("is a uniform and has no 'struct'")
    if buffer not in (None, "uniform"):
        at["struct"].fault("is only for a uniform")
    items = at["struct"].items()
    fields = tuple(map(_field, items))
    report_repeats(((f.name or None, item) for f, item in zip(fields, items, strict=True)), "field")
    struct_name = at["structName"].name(IDENTIFIER) or "Params"
    return PassBinding(name, "uniform", None, False, None, None, struct_name, fields, at.path)


def _field(at: Cursor) -> PassUniformField:
    at.is_object(_FIELD_KEYS, required=("name", "type"))
    return PassUniformField(
        _variable_name(at["name"]) or "",
        at["type"].choice(("u32", "i32", "f32")) or "",
        _field_formula(at["value"]),
        _field_formula(at["default"]),
        at["required"].boolean(not at["internal"].boolean()),
        at.path,
    )


def _field_formula(at: Cursor) -> Formula | None:
    holds = type(at.value) is str or is_number(at.value)
    return at.formula() if at.check(holds, "an expression or a finite number") else None


def _report_conflicts(bindings: list[tuple[PassBinding, Cursor]]) -> None:
    structs: dict[str, list[tuple[str, str]]] = {}
    buffers: dict[str, PassBinding] = {}
    for binding, at in bindings:
        if binding.resource is None:
            layout = [(field.name, field.type) for field in binding.fields]
            if structs.setdefault(binding.struct_name, layout) != layout:
                at.fault(
                    f"is a second, different struct named '{binding.struct_name}'",
                    "give it its own 'structName'",
                )
            continue
        first = buffers.setdefault(binding.resource, binding)
        if first.name != binding.name and "storage" in (first.buffer, binding.buffer):
            at.fault(
                f"binds '{binding.resource}' as '{first.name}' already does, and one is writable",
                "a buffer that a pass writes can be bound only once in it",
            )
