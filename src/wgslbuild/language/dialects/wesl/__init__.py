"""WESL: WGSL with imports and conditions. https://github.com/wgsl-tooling-wg/wesl-spec"""

from collections.abc import Iterable

from wgslbuild.base.spans import SourceMap
from wgslbuild.language.dialects import Expansion, Params, Read
from wgslbuild.language.dialects.expanding import ExpandedOutput
from wgslbuild.language.dialects.wesl.linker import link
from wgslbuild.language.dialects.wesl.resolver import Resolver


class Wesl:
    def __init__(self, packages: Iterable[tuple[str, str]] = ()) -> None:
        """`packages` gives each name's folder, as `read` takes it.

        A root in none of them belongs to the package whose folder is `read`'s own.
        """
        self._packages = dict(packages)

    def expand(self, file: str, params: Params, read: Read) -> Expansion:
        output = ExpandedOutput(with_map=False)
        link(Resolver(file, params, read, self._packages), output)
        return Expansion(output.text())

    def source_map(self, file: str, params: Params, read: Read) -> SourceMap:
        output = ExpandedOutput(with_map=True)
        link(Resolver(file, params, read, self._packages), output)
        return output.source_map()


DIALECT = Wesl()
