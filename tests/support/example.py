"""A built copy of examples/, and editing its kernel."""

import shutil

from playwright.sync_api import expect

import needs
from support.live_watcher import PATIENCE
from support.workspace import Workspace

EXAMPLES = needs.REPOSITORY / "examples"
EXPECTED = "12, 24, 36, 48, 50"


def copy_example(folder):
    generated = shutil.ignore_patterns("out", "digests", ".wgslbuild", "node_modules", "dist")
    shutil.copytree(EXAMPLES, folder, ignore=generated)
    example = Workspace(folder)
    result = example.build("--strict")
    assert result.status == 0, result.out
    return example


def edit_saxpy(example, factor, before="", after=""):
    """Saves the shipped kernel with `factor` in place of `params.a`, and one more replacement."""
    text = (EXAMPLES / "kernels/saxpy.wgsl").read_text(encoding="utf-8")
    example.write("kernels/saxpy.wgsl", text.replace("params.a", factor).replace(before, after))


def expect_output(page, text):
    expect(page.locator("output")).to_have_text(text, timeout=PATIENCE * 1000)
