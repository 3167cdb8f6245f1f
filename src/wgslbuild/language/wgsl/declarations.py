"""One module-scope declaration, for reflection. A function's body is left to `bodies`."""

import functools
from hashlib import sha256

from wgslbuild.language.wgsl.facts import Binding, Override, Stage
from wgslbuild.language.wgsl.lexer import token_offset
from wgslbuild.language.wgsl.parser import Parser
from wgslbuild.language.wgsl.tree import Attributed, Function, Named, Problem
from wgslbuild.language.wgsl.typed import Typed

_LONGEST_REMEMBERED = 4096
_LONGEST_TABLE = 65536
_STAGES: tuple[Stage, ...] = ("compute", "vertex", "fragment")


class ModuleDeclaration:
    """Holds no position in a module, so that equal text shares one instance."""

    stage: Stage | None = None
    name_line = 0
    """How many lines below its start its name is."""
    tokens = b""
    """Its tokens, without the name if it is an entry point."""
    digest = b""
    """Of `tokens`. A function's digest covers its body too."""
    # These hold in any module that declares none of its `names`. Each is set when first needed.
    alone: Typed | None = None
    binding: Binding | None = None
    override: Override | None = None

    def __init__(self, node: Attributed, names: set[str]) -> None:
        self.node = node
        """Its spans count its own tokens. A function's body is empty."""
        self.names = names
        """The names that it refers to."""


def parse_declaration(code: str) -> ModuleDeclaration | Problem:
    """`code` runs from the first token to the closing `;` or `}`, or to a function's `{`."""
    if len(code) <= _LONGEST_REMEMBERED:
        return _parse_remembered(code)
    return _parse_table(code) if len(code) <= _LONGEST_TABLE else _parse(code)


def _parse(code: str) -> ModuleDeclaration | Problem:
    parser = Parser(code + "}" if code.endswith("{") else code, count_tokens=True)
    node = parser.attributed_declaration()
    if node is None or parser.problems:
        return parser.problems[0]
    tokens = parser.tokens[: parser.position]
    declaration = ModuleDeclaration(node, parser.mentioned)
    if isinstance(node, Named) and "\n" in code:
        declaration.name_line = code.count("\n", 0, token_offset(code, node.name.start))
    if isinstance(node, Function):
        tokens.pop()
        declaration.stage = next((stage for stage in _STAGES if node.attribute(stage)), None)
        if declaration.stage:
            tokens[node.name.start] = ""
    declaration.tokens = " ".join(tokens).encode(errors="surrogatepass")
    declaration.digest = sha256(declaration.tokens).digest()
    return declaration


# Kernels of one project repeat each other, and a template's variants differ in a few lines.
_parse_remembered = functools.lru_cache(maxsize=4096)(_parse)
# A long one is mostly a table of constants that many variants include.
_parse_table = functools.lru_cache(maxsize=16)(_parse)
