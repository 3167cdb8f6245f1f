"""Rendering a template once for each distinct set of the values that it reads."""

from collections.abc import Iterable

from wgslbuild.packages.hub.dialect.budget import allocate
from wgslbuild.packages.hub.dialect.members import MAP_METHODS
from wgslbuild.packages.hub.dialect.template import Read, Template
from wgslbuild.packages.hub.dialect.values import UNDEFINED, Scope, Value
from wgslbuild.packages.hub.planning.plan import PassShader
from wgslbuild.packages.hub.planning.shader_text import with_directives

_REMEMBERED_CHARACTERS = 16 * 2**20


def values_read(reads: Iterable[Read], scope: Scope) -> list[Value]:
    """What a template sees of a scope. Of `attrs.clip`, that is one member and not all `attrs`."""
    values = []
    for name, member in reads:
        value = scope.get(name, UNDEFINED)
        if member and type(value) is dict and member not in MAP_METHODS:
            value = value.get(member, UNDEFINED)
        values.append(value)
    return values


def template_context(scope: Scope, declarations: str) -> Scope:
    environment = {"wgsl": {"resourceDeclarations": declarations}, "device": scope["device"]}
    return scope | {"env": environment}


class PassRenderer:
    def __init__(self) -> None:
        # A function's `repr` is its address, so an entry keeps the values of its key alive.
        self._shaders: dict[tuple[Template, str], tuple[PassShader, list[Value]]] = {}
        self._texts: dict[str, str] = {}
        """From a rendered text to the same with its directives."""
        self._size = 0

    def render(self, template: Template, scope: Scope, declarations: str) -> PassShader:
        """Equal renderings share one WGSL text."""
        context = template_context(scope, declarations)
        values = values_read(template.reads, context)
        key = template, repr(values)
        if key not in self._shaders:
            if self._size > _REMEMBERED_CHARACTERS:
                self._shaders, self._texts, self._size = {}, {}, 0
            rendering = template.render(context)
            if rendering.text not in self._texts:
                self._texts[rendering.text] = with_directives(rendering.text)
            wgsl = self._texts[rendering.text]
            self._shaders[key] = PassShader(wgsl, rendering), values
            size = len(key[1]) + len(wgsl)
            self._size += size
            allocate(3 * size)  # the text with directives, without them, and in pieces
        return self._shaders[key][0]
