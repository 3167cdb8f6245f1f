"""Rendering one template of a project."""

import wgslbuild
from support.hub_packages import write_files


def test_includes_resolve_as_in_a_build(tmp_path):
    include = '{% include "ops/half.wgsl" %}'
    names = ("kernels/pkg/a.wgsl.jinja", "templates/ops/b.wgsl.jinja")
    write_files(
        tmp_path, {"templates/ops/half.wgsl": "{{ n / 2 }}"} | dict.fromkeys(names, include)
    )
    for name in names:
        assert wgslbuild.render(tmp_path / name, {"n": 8}, project=tmp_path, dialect="hub") == "4.0"
