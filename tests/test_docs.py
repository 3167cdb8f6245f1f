"""The manual's commands run and print what it says, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import needs
from wgslbuild.cli.dispatch import COMMANDS

DOCS = needs.REPOSITORY / "docs"
PAGES = [needs.REPOSITORY / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"([^\n]*)\n\n```(\w+)\n(.*?)```", re.DOTALL)


def follow(page, workspace, until=None):
    """Do as a reader would: save each file that the page names, and run each command."""
    identity = {
        f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    commands = 0
    text = (DOCS / page).read_text(encoding="utf-8")
    for lead, language, body in BLOCK.findall(text.partition(until)[0] if until else text):
        if language != "console":
            verb, name = re.search(r"\b(as|to) `(\S+)`:$", lead).groups()
            workspace.write(name, (workspace.read(name) + "\n" if verb == "to" else "") + body)
            continue
        for step in re.split(r"^\$ ", body, flags=re.M)[1:]:
            command, *expected = step.splitlines()
            done = subprocess.run(
                command,
                shell=True,
                cwd=workspace.root,
                env={**os.environ, **identity, "PATH": path},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            assert done.returncode == ("failed:" in step), f"{command}\n{done.stdout}"
            assert [line for line in expected if line not in done.stdout] == [], done.stdout
            commands += 1
    assert commands


def test_the_tutorial(workspace):
    needs.adapter()
    follow("tutorial.md", workspace)
    (winner,) = workspace.json("tuning.json")["adapters"][0]["winners"]
    assert (
        winner["digest"] == workspace.json("out/manifest.json")["entries"][winner["key"]]["digest"]
    )
    assert (workspace.root / "releases/demo-1.0.0.tar.gz").exists()


def test_moving_from_doppler(workspace):
    shutil.copytree(needs.doppler() / "src", workspace.root / "src")
    table = "src/config/kernels/kernel-ref-digests.js"
    published = workspace.read(table)
    follow("doppler.md", workspace)
    assert workspace.read(table) != published
    assert workspace.read(table).split("\n")[2:] == published.split("\n")[2:]


def test_the_simulators_example_which_the_readme_quotes(workspace):
    follow("simulator.md", workspace, until="## Where it runs")
    readme, page = (path.read_text(encoding="utf-8") for path in (PAGES[0], DOCS / "simulator.md"))
    assert re.search(r"\$ wgslbuild run .*?```", readme, re.DOTALL)[0] in page


def test_the_capture_example(workspace):
    needs.program("chromium", "chromium")
    workspace.write("wgslbuild.toml", "")  # so that results are cached here
    follow("capture.md", workspace, until="## Recording")


def test_the_api_example(workspace, monkeypatch):
    workspace.run("init")
    monkeypatch.chdir(workspace.root)
    exec(BLOCK.search((DOCS / "api.md").read_text(encoding="utf-8"))[3], {})
    assert len(workspace.json("out/manifest.json")["entries"]) == 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", h).lower().replace(" ", "-") for h in headings
            ]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_each_flag_is_in_the_manual(workspace, command):
    result = workspace.run(command, "--help")
    assert (result.status, result.out.startswith(f"usage: wgslbuild {command}")) == (0, True)
    assert f"`{command}" in (DOCS / "commands.md").read_text(encoding="utf-8")
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    flags = set(re.findall(r"\[(--[\w-]+)", result.out))
    assert {flag for flag in flags if flag not in manual} == set()
