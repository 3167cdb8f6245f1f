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
README = needs.REPOSITORY / "README.md"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r"(.*?)\n\n```(\w+)\n(.*?)```", re.DOTALL)
EDIT = re.compile(r"In\s`(\S+)`,\sreplace\s`(.+?)`\swith\s`(.+?)`")


def read(page):
    return (DOCS / page).read_text(encoding="utf-8")


def blocks(page, language):
    return [body for _, each, body in BLOCK.findall(read(page)) if each == language]


def follow(page, workspace, until=None):
    """Do as a reader would: save and edit each file that the page names, and run each command."""
    identity = {
        f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    commands = 0
    text = read(page)
    for lead, language, body in BLOCK.findall(text[: text.index(until)] if until else text):
        for name, old, new in EDIT.findall(lead):
            assert old in workspace.read(name)
            workspace.write(name, workspace.read(name).replace(old, new))
        if language != "console":
            verb, name = re.search(r"\b(as|to)\s`(\S+)`:$", lead).groups()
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
    committed = subprocess.check_output(["git", "ls-files"], cwd=workspace.root, text=True)
    kinds = {Path(name).suffix for name in committed.split()}
    assert kinds == {"", ".jinja", ".js", ".json", ".lock", ".py", ".svg", ".toml", ".wgsl"}


def test_moving_from_doppler(workspace):
    shutil.copytree(needs.doppler() / "src", workspace.root / "src")
    table = "src/config/kernels/kernel-ref-digests.js"
    published = workspace.read(table)
    follow("doppler.md", workspace)
    assert workspace.read(table) != published
    assert workspace.read(table).split("\n")[2:] == published.split("\n")[2:]


def test_my_numbers_are_wrong(workspace):
    follow("wrong-numbers.md", workspace)


def test_my_kernel_is_slow(workspace):
    needs.adapter()
    follow("slow-kernel.md", workspace, until="## Tuning")


def test_the_capture_example_which_the_readme_quotes(workspace):
    needs.program("chromium", "chromium")
    workspace.write("wgslbuild.toml", "")  # so that results are cached here
    follow("capture.md", workspace, until="## Recording")
    (quoted,) = blocks(README, "console")
    assert set(quoted.splitlines()[1:]) <= set(blocks("capture.md", "console")[0].splitlines())


def test_the_api_example_and_the_readmes_digests(workspace, monkeypatch):
    workspace.run("init")
    monkeypatch.chdir(workspace.root)
    exec(blocks("reference/api.md", "python")[0], {})
    for language, file in ("js", "digests/kernel-ref-digests.js"), ("json", "out/kernel-refs.json"):
        for line in blocks(README, language)[0].splitlines():
            assert line.partition("...")[0] in workspace.read(file)


def test_the_cases_of_the_testing_page(workspace):
    workspace.run("init")
    workspace.write("cases/add.py", blocks("testing.md", "python")[0])
    workspace.write("case.json", blocks("testing.md", "json")[0])
    for arguments in ["add"], ["add.wgsl", "--case", "case.json"]:
        result = workspace.run("test", *arguments, "--variant", "*=256", "--engine", "sim")
        assert "ok: 1 passed" in result.out, result.err


@pytest.mark.parametrize(
    "page", [*PAGES, needs.REPOSITORY / "examples/README.md"], ids=lambda page: page.name
)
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
    names = [page.relative_to(needs.REPOSITORY).as_posix() for page in PAGES[1:]]
    assert [name for name in names if name not in read(README)] == []


def test_the_pages_that_the_source_mentions_exist():
    files = [
        path for path in (needs.REPOSITORY / "src").rglob("*") if path.suffix in (".py", ".js")
    ]
    named = {name for file in files for name in re.findall(r"\bdocs/(\S+\.md)", read(file))}
    assert named
    assert [name for name in named if not (DOCS / name).exists()] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_each_flag_is_in_the_manual(workspace, command):
    result = workspace.run(command, "--help")
    assert (result.status, result.out.startswith(f"usage: wgslbuild {command}")) == (0, True)
    assert f"`{command}" in read("reference/commands.md")
    manual = "".join(map(read, PAGES))
    flags = set(re.findall(r"\[(--[\w-]+)", result.out))
    assert {flag for flag in flags if flag not in manual} == set()
