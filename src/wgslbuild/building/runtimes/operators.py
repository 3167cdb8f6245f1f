"""`js/operators.js`: each package as a named export that holds its plans."""

from collections.abc import Sequence
from typing import NamedTuple

from wgslbuild.building.runtimes.bundling import export_name
from wgslbuild.building.runtimes.rendering import quote, render, render_js

PLANS_FOLDER = "operators"

# As `ARRAYS` in assets/js/internal/tensors.js.
_TYPED_ARRAYS = {"float16": "Float32Array", "bool": "Uint8Array", "int64": "BigInt64Array"}


class OperatorPlans(NamedTuple):
    name: str
    json: str
    outputs: tuple[tuple[str, str], ...]
    """Each name and dtype that any of its requests returns."""


def operator_files(operators: Sequence[OperatorPlans]) -> dict[str, str]:
    exports, types = [], []
    names = [export_name(operator.name, "main") for operator in operators]
    for number, (name, operator) in enumerate(zip(names, operators, strict=True)):
        name = f"{name}${number}" if names.count(name) > 1 else name
        exports.append(f"export const {name} = /* @__PURE__ */ new $Operator({operator.json});")
        types.append(f"export const {name}: $Operator{_outputs_type(operator.outputs)};")
    return {
        **{f"{PLANS_FOLDER}/{operator.name}.json": f"{operator.json}\n" for operator in operators},
        "js/operators.js": render_js("operators.js", "\n\n".join(exports)),
        "js/operators.d.ts": render("operators.d.ts", types="\n".join(types)),
    }


def _outputs_type(outputs: Sequence[tuple[str, str]]) -> str:
    arrays: dict[str, list[str]] = {}
    for name, dtype in outputs:
        arrays.setdefault(name, []).append(_TYPED_ARRAYS.get(dtype, f"{dtype.capitalize()}Array"))
    members = [f"{quote(name)}: {' | '.join(kinds)}" for name, kinds in arrays.items()]
    return f"<{{ {'; '.join(members)} }}>" if members else ""
