"""The manual's set-up, in a real editor."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import needs
from support.lsp_projects import SCALE, TEMPLATE, write_project
from support.workspace import tree

# Debian 12 has version 0.7.
WITH_LSP_START = """local server
vim.lsp.start = vim.lsp.start or function(config)
  server = server or vim.lsp.start_client(config)
  vim.lsp.buf_attach_client(0, server)
end
"""


def test_editing_a_template_in_neovim(workspace, tmp_path):
    write_project(workspace)
    workspace.write(TEMPLATE, SCALE.replace("\n", "\r\n"))
    before = tree(workspace.root)
    manual = (needs.REPOSITORY / "docs/editors.md").read_text(encoding="utf-8")
    documented = re.search(r"```lua\n(.*?)```", manual, re.S)[1]
    (settings := tmp_path / "init.lua").write_text(WITH_LSP_START + documented)
    homes = {f"XDG_{name}_HOME": str(tmp_path) for name in ("CONFIG", "DATA", "CACHE", "STATE")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = str(Path(__file__).with_name("neovim.lua"))
    command = [needs.program("nvim", "neovim"), "--headless", "-n", "-u", settings]
    done = subprocess.run(
        [*command, "-c", "lua dofile(vim.env.SCRIPT)"],
        cwd=workspace.root,
        env={**os.environ, **homes, "PATH": path, "SCRIPT": script},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    seen = json.loads(done.stdout)
    assert 'in 2 of 4 variants, those with dtype = "f16"' in seen["message"]
    assert seen["underlined"] == "value * 2f"
    assert "let value: f16" in seen["hover"]
    assert seen["rendered"] == "enable f16;"
    assert seen["jumped"] == ["common.jinja", 6, "twice"]
    assert tree(workspace.root) == before
