"""The examples, built by the real command and run on real devices."""

import os
import shutil
import subprocess
import sys

import pytest

import needs
from support.browser import chromium, serve
from support.workspace import Workspace

EXPECTED = "12, 24, 36, 48, 50"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples") / "copy"
    generated = shutil.ignore_patterns("out", "digests", ".wgslbuild")
    shutil.copytree(needs.REPOSITORY / "examples", folder, ignore=generated)
    result = Workspace(folder).build("--strict")
    assert result.status == 0, result.out
    return folder


def test_the_browser_example(built):
    with chromium() as browser, serve(built) as url:
        page = browser.new_page()
        page.goto(f"{url}/browser/")
        assert page.locator("output:not(:empty)").text_content(timeout=120_000) == EXPECTED


def test_the_python_example(built):
    needs.adapter()
    result = subprocess.run(
        [sys.executable, built / "python/main.py"],
        env={**os.environ, "PYTHONPATH": str(built / "out/python")},
        capture_output=True,
        text=True,
    )
    assert result.stdout.strip() == EXPECTED, result.stderr
