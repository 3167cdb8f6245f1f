"""Plain WGSL, which expands to itself."""

from wgslbuild.base.spans import MapBuilder, SourceMap
from wgslbuild.language.dialects import Expansion, Params, Read


class Plain:
    def expand(self, file: str, params: Params, read: Read) -> Expansion:
        return Expansion(read(file) or "")

    def source_map(self, file: str, params: Params, read: Read) -> SourceMap:
        text = read(file) or ""
        builder = MapBuilder(lambda _: text)
        builder.copy(file, 0, len(text))
        return builder.finish()


DIALECT = Plain()
