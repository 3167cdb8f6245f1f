"""What a WESL file imports. Variants leave out unused imports, and half-typed code won't link."""

import os
from collections.abc import Iterator

from wgslbuild.base.diagnostics import WgslbuildError
from wgslbuild.base.paths import is_wesl
from wgslbuild.building.units.sources import FileSource, dialect_of
from wgslbuild.editing.lsp.document import ProjectFile
from wgslbuild.editing.lsp.views import View
from wgslbuild.inputs.db.files import join
from wgslbuild.language.dialects.wesl.syntax import Import, Imported, WeslParser
from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.lexer import plain_code


def imports(document: ProjectFile) -> Iterator[tuple[Imported, View, tree.Named]]:
    """Each imported item, with WGSL that declares it and all that it uses."""
    unit = next(document.units(), None) if is_wesl(document.name) else None
    if not (unit and isinstance(unit.source, FileSource)):
        return
    for node in WeslParser(plain_code(document.text.text)).module().declarations:
        for item in node.items if isinstance(node, Import) else ():
            try:
                view = _linked(document, unit.source, item)
            except WgslbuildError:  # it is a module or a wildcard, or is misspelt
                continue
            if declaration := view.program.names.module_scope.get(item.name):
                yield item, view, declaration


def _linked(document: ProjectFile, source: FileSource, item: Imported) -> View:
    """Links a view as if the document did nothing but import and use this item."""
    files = document.db.files
    folder = files.path(source.folder.path)
    root = os.path.relpath(document.path, folder).replace(os.sep, "/")

    def read(name: str) -> str | None:
        if name == root:
            return f"import {'::'.join(item.path)} as {item.name}; const_assert {item.name};"
        path = os.path.normpath(join(folder, name))
        return None if files.read(path) is None else files.text(path)

    wesl = dialect_of(document.db, source.folder, "wesl", source.joining._replace(prepend=()))
    arguments = root, source.params, read
    source_map = wesl.source_map(*arguments).renamed(source.folder.show)
    return View(document.db, None, wesl.expand(*arguments).text, source_map)
