"""WESL: WGSL with imports and conditions. https://github.com/webgpu-tools/wesl-spec"""

from collections.abc import Iterable
from dataclasses import replace

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.spans import Piece, SourceMap
from wgslbuild.language.dialects import Expansion, Params, Read
from wgslbuild.language.dialects.expanding import ExpandedOutput
from wgslbuild.language.dialects.wesl.linker import link
from wgslbuild.language.dialects.wesl.packages import Packages, Site
from wgslbuild.language.dialects.wesl.resolver import Resolver


class Wesl:
    def __init__(self, packages: Iterable[tuple[str, str]] = (), site: Site | None = None) -> None:
        """`packages` gives each name's folder, as `read` takes it.

        A root in none of them, and under no `wesl.toml`, is in the package of `read`'s own folder.
        """
        self._named = dict(packages)
        self._site = site or Site()

    def expand(self, file: str, params: Params, read: Read) -> Expansion:
        output = ExpandedOutput(with_map=False)
        packages = Packages(file, read, self._named, self._site)
        try:
            resolver = Resolver(file, params, read, packages, output)
            link(resolver, output)
        except InputError as error:
            raise error.of(_in_bundle(fault, packages) for fault in error.diagnostics) from None
        return Expansion(output.text(), tuple(_in_bundle(w, packages) for w in resolver.warnings))

    def source_map(self, file: str, params: Params, read: Read) -> SourceMap:
        output = ExpandedOutput(with_map=True)
        packages = Packages(file, read, self._named, self._site)
        link(Resolver(file, params, read, packages, output), output)
        pieces, lines = output.source_map()
        for index, piece in enumerate(pieces):
            if module := packages.bundled.get(piece.file):
                _, bundle, start, end = module
                pieces[index] = Piece(piece.start, piece.end, bundle.file, start, end, False)
                lines.pop(piece.file, None)
                lines[bundle.file] = bundle.lines
        return SourceMap(pieces, lines)


def _in_bundle(fault: Diagnostic, packages: Packages) -> Diagnostic:
    """A bundled module is no file, so its faults are shown on its string."""
    if not (module := packages.bundled.get(fault.file or "")):
        return fault
    line, column = module.bundle.lines.position(module.start)
    note = f"on line {fault.line} of the module in this string"
    return replace(fault, file=module.bundle.file, line=line, column=column, notes=(note,))


DIALECT = Wesl()
