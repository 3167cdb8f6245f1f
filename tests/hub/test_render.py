"""Rendering one template of a project."""

from support.hub_packages import write_files
from wgslbuild.packages.render import render_file
from wgslbuild.project.options import Options
from wgslbuild.workspace.session import Session


def test_includes_resolve_as_in_a_build(tmp_path):
    include = '{% include "ops/half.wgsl" %}'
    names = ("kernels/pkg/a.wgsl.jinja", "templates/ops/b.wgsl.jinja")
    write_files(
        tmp_path, {"templates/ops/half.wgsl": "{{ n / 2 }}"} | dict.fromkeys(names, include)
    )
    with Session(Options(project=str(tmp_path)), keep_cache=False) as session:
        project = session.begin().project
    for name in names:
        assert render_file(tmp_path / name, {"n": 8}, project) == ("4.0", [])
