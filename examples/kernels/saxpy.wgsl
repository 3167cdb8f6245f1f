// y = a * x + y, clamped to a range.

struct Params {
  count: u32,
  bounds: vec2<f32>,
  a: f32,
}

@id(0) override WORKGROUP_SIZE: u32 = 64;

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  let i = id.x;
  if (i < params.count) {
    y[i] = clamp(params.a * x[i] + y[i], params.bounds.x, params.bounds.y);
  }
}
