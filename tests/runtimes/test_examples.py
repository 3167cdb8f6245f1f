"""The examples, built by the real command and run on real devices. Vite has a file of its own."""

import contextlib
import os
import subprocess
import sys
import time

from playwright.sync_api import expect

import needs
from support.browser import serve
from support.example import EXPECTED, copy_example, edit_saxpy, expect_output
from support.live_watcher import PATIENCE, Watcher


def test_the_browser_example_follows_each_save_with_no_bundler(tmp_path, page):
    example = copy_example(tmp_path / "copy")
    for path in example.root.glob("out/**/*"):  # so old that the browser trusts its cached copies
        os.utime(path, (time.time() - 86400,) * 2)
    with contextlib.ExitStack() as stack:
        watcher = Watcher(example, "--serve", "0")
        stack.callback(watcher.stop)
        url = stack.enter_context(serve(example.root))
        page.goto(f"{url}/browser/?watcher={watcher.first['url']}")
        expect_output(page, EXPECTED)
        page.evaluate("window.isSamePage = true")
        for length, text in [("4", "0, 0.5, 1, 2.5, 4, 6.5, 9"), ("1001", "outside its range")]:
            page.fill("#length", length)
            expect(page.locator("#upsampled")).to_contain_text(text, timeout=PATIENCE * 1000)
        edit_saxpy(example, "3")
        expect_output(page, "13, 26, 39, 50, 50")
        assert page.evaluate("window.isSamePage")
        edit_saxpy(example, "1", before="  count: u32,\n", after="  _pad: vec4u,\n  count: u32,\n")
        expect_output(page, "11, 22, 33, 44, 50")


def test_the_python_example(tmp_path):
    needs.adapter()
    root = copy_example(tmp_path / "copy").root
    result = subprocess.run(
        [sys.executable, root / "python/main.py"],
        env={**os.environ, "PYTHONPATH": str(root / "out/python")},
        capture_output=True,
        text=True,
    )
    assert result.stdout.strip() == EXPECTED, result.stderr
