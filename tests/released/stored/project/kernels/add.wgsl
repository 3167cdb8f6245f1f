struct Params { count: u32, scale: f32, offset: vec3<f32> }

override WORKGROUP_SIZE: u32 = 64;

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;

fn shifted(value: f32) -> f32 { return value * params.scale + params.offset.x; }

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  if id.x < params.count { y[id.x] += shifted(x[id.x]); } // a comment
}
