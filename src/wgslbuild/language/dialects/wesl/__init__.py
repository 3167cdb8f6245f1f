"""WESL: WGSL with imports and conditions. https://github.com/webgpu-tools/wesl-spec"""

from collections.abc import Iterable

from wgslbuild.base.spans import SourceMap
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
        resolver = Resolver(file, params, read, packages, output)
        link(resolver, output)
        return Expansion(output.text(), tuple(resolver.warnings))

    def source_map(self, file: str, params: Params, read: Read) -> SourceMap:
        output = ExpandedOutput(with_map=True)
        packages = Packages(file, read, self._named, self._site)
        link(Resolver(file, params, read, packages, output), output)
        return output.source_map()


DIALECT = Wesl()
