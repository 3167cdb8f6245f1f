"""The generated part of a package's README card."""

import json
from collections.abc import Iterable, Sequence

from wgslbuild.base.text import code_span
from wgslbuild.packages.hub.manifest.model import Manifest, OperatorVariant, Port


def contract_tables(manifest: Manifest) -> str:
    """Writes Markdown tables of what callers pass and of the variants."""
    defaults = manifest.attribute_defaults
    return "\n".join(
        filter(
            None,
            (
                _ports("Inputs", manifest.inputs.values(), manifest),
                _ports("Outputs", manifest.outputs.values(), manifest),
                _table(
                    "Attributes",
                    ("Name", "Default", "Values"),
                    (
                        (
                            _code(name),
                            _json([defaults[name]])
                            if name in defaults
                            else ("required" if attribute.required else ""),
                            _json(attribute.values),
                        )
                        for name, attribute in manifest.attributes.items()
                    ),
                ),
                _table(
                    "Scalar arguments",
                    ("Name", "Kind", "Optional"),
                    (
                        (_code(name), argument.kind, "" if argument.required else "yes")
                        for name, argument in manifest.args.items()
                    ),
                ),
                _table(
                    "Variants", ("Variant", "Priority", "Needs"), map(_variant, manifest.ranked())
                ),
            ),
        )
    )


def _ports(title: str, ports: Iterable[Port], manifest: Manifest) -> str:
    def types(port: Port) -> str:
        allowed = manifest.type_constraints.get(port.dtype or "") or [port.logical or "any"]
        return ", ".join(allowed)

    rows = ((_code(port.name), types(port), "yes" if port.optional else "") for port in ports)
    return _table(title, ("Name", "Types", "Optional"), rows)


def _variant(variant: OperatorVariant) -> Sequence[str]:
    limits = (f"{name} ≥ {least}" for name, least in variant.requires.limits.items())
    needs = ", ".join((*sorted(variant.requires.features), *limits))
    return _code(variant.id), str(variant.priority), needs


def _json(values: Iterable[object]) -> str:
    return ", ".join(_code(json.dumps(value, ensure_ascii=False)) for value in values)


def _code(text: str) -> str:
    """A code span that holds any text and stays within its table cell."""
    return code_span(" ".join(text.splitlines()).replace("|", "\\|"))


def _table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in (heads, ["---"] * len(heads), *rows)]
    return f"## {title}\n\n{''.join(lines)}" if lines[2:] else ""
