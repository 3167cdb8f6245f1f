"""Shaders in the strings of a program that is open in the editor."""

import pytest

from support.lsp_client import covered
from support.workspace import kernel


@pytest.mark.parametrize("config", [None, "", 'strings = "src/*.ts"'])
def test_only_the_strings_are_checked(editor, workspace, config):
    workspace.write("src/app.ts", "")
    if config is None:
        (workspace.root / "wgslbuild.toml").unlink()
    else:
        workspace.write("wgslbuild.toml", config)
    assert editor.edit("src/app.ts", "let a = 1;") == []
    text = f"let a = '😀', k = `{kernel('typo')}`;\nlet holed = `{kernel('${a}')}`;"
    error, note = editor.edit("src/app.ts", f"{text}\nlet good = `{kernel()}`;")
    assert error["message"] == "unresolved value 'typo'"
    assert (error["code"], covered(text, error["range"])) == ("wgsl", "typo")
    assert (note["code"], note["range"]["start"]["line"]) == ("unchecked", 6)
    assert editor.edit("src/app.ts", f"let a = 1, k = `{kernel()}`;") == []
    assert "array<f32>" in editor.hover("src/app.ts", "data[id.x]")
    assert editor.hover("src/app.ts", "a = 1") is None
