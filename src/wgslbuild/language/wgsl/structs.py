"""Which of a module's structs a host needs in order to fill an entry point's buffers."""

from collections.abc import Iterable, Mapping

from wgslbuild.language.wgsl.facts import Binding, Shape, StructFacts


def struct_name(shape: Shape) -> str | None:
    """The struct that a shape is, or is an array of."""
    while isinstance(shape, dict) and shape["kind"] == "array":
        shape = shape["element"]
    return shape["name"] if isinstance(shape, dict) and shape["kind"] == "struct" else None


def structs_reached(
    bindings: Iterable[Binding], structs: Mapping[str, StructFacts]
) -> dict[str, StructFacts]:
    """The structs that the bindings hold at any depth, outer ones first."""
    reached: dict[str, StructFacts] = {}
    shapes = [binding.get("shape") for binding in bindings]
    for shape in shapes:
        name = struct_name(shape)
        if name is not None and name not in reached:
            reached[name] = structs[name]
            shapes.extend(member["shape"] for member in structs[name]["members"])
    return reached
