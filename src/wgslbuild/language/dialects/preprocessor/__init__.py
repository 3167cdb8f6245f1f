"""A line-based preprocessor, with settings to match the preprocessors of three other projects."""

from wgslbuild.base.spans import SourceMap
from wgslbuild.language.dialects import Expansion, Params, Read
from wgslbuild.language.dialects.expanding import ExpandedOutput
from wgslbuild.language.dialects.preprocessor import settings
from wgslbuild.language.dialects.preprocessor.expander import Expander


class Preprocessor:
    def __init__(self, rules: settings.PreprocessorSettings) -> None:
        self._settings = rules

    def expand(self, file: str, params: Params, read: Read) -> Expansion:
        output = ExpandedOutput(with_map=False)
        warnings = Expander(self._settings, read, output).run(file, params)
        return Expansion(output.text(), warnings)

    def source_map(self, file: str, params: Params, read: Read) -> SourceMap:
        output = ExpandedOutput(with_map=True)
        Expander(self._settings, read, output).run(file, params)
        return output.source_map()


GGML = Preprocessor(settings.GGML)
VELLO = Preprocessor(settings.VELLO)
GPP = Preprocessor(settings.GPP)
