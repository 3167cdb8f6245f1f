"""What a watcher prints for people."""

import re

from support.workspace import kernel


def plain(text):
    return re.sub(r"\d\d:\d\d:\d\d |\d+(?= ms\))", "", text)


def too_wide(value="1.0"):
    return kernel(value, size=512).replace("(512)", "(32, 16)")


def test_errors_stand_until_they_are_fixed(project, watch):
    watcher = watch(as_json=False)
    assert re.search(
        r"^ok 2 entries: 2 validated, \d+ written \( ms\)$", plain(watcher.first), re.M
    )
    error = (
        "kernels/a.wgsl:4:16: error[wgsl]: unresolved value 'oops'\n"
        "    4 |   data[id.x] = oops;\n"
        "      |                ^\n"
    )
    project.write("kernels/a.wgsl", kernel("oops"))
    summary = "failed kernels/a.wgsl: 1 validated, 1 error (1 new) ( ms)\n"
    assert plain(watcher.text()) == error + summary
    project.write("kernels/b.wgsl", kernel("3.0"))
    assert plain(watcher.text()) == error + "failed kernels/b.wgsl: 1 validated, 1 error ( ms)\n"
    project.write("kernels/a.wgsl", kernel("4.0"))
    assert plain(watcher.text()).startswith("ok kernels/a.wgsl: 1 validated")


def test_a_warning_is_printed_once(project, watch):
    for number in range(12):
        project.write(f"kernels/wide{number}.wgsl", too_wide(f"{number}.0"))
    watcher = watch(as_json=False)
    assert watcher.first.count("warning[limit]") == 10
    assert "... and 2 more" in watcher.first

    project.write("kernels/wide0.wgsl", too_wide("oops"))
    watcher.text()
    project.write("kernels/wide0.wgsl", "// moved down a line\n" + too_wide())
    assert re.fullmatch(r"ok kernels/wide0.wgsl: .*, 12 warnings \( ms\)\n", plain(watcher.text()))

    project.write("kernels/a.wgsl", too_wide())
    text = watcher.text()
    assert (text.count("warning[limit]"), "13 warnings (1 new)" in text) == (1, True)


def test_under_strict_a_warning_stands_like_an_error(project, watch):
    project.write("kernels/a.wgsl", too_wide())
    watcher = watch("--strict", as_json=False)
    project.write("kernels/b.wgsl", kernel("3.0"))
    text = plain(watcher.text())
    assert "warning[limit]" in text
    assert "failed kernels/b.wgsl" in text
