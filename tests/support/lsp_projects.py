"""A small project with a template, its include and four variants."""

CONFIG = """\
[kernel.scale]
template = "scale.wgsl.jinja"
matrix = { dtype = ["f32", "f16"], size = [64, 128] }
"""
COMMON = """\
struct Params {
  count: u32,
  shift: vec3<f32>,
  @size(8) gain: f32,
}
fn twice(x: {{ dtype }}) -> {{ dtype }} { return x + x; }
"""
SCALE = """\
{% if dtype == "f16" %}
enable f16;
{% endif %}
{% include "common.jinja" %}
@group(0) @binding(0) var<storage, read_write> data: array<{{ dtype }}>;
@group(0) @binding(1) var<uniform> params: Params;

@compute @workgroup_size({{ size }})
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  if (id.x < params.count) {
    let value = twice(data[id.x]);
    data[id.x] = value;
  }
}
"""
TEMPLATE, INCLUDE = "templates/scale.wgsl.jinja", "templates/common.jinja"


def write_project(workspace):
    workspace.write("wgslbuild.toml", CONFIG)
    workspace.write(INCLUDE, COMMON)
    workspace.write(TEMPLATE, SCALE)
