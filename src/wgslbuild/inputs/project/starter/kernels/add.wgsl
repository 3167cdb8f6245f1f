// sum = a + b, element by element.

override WORKGROUP_SIZE: u32 = 64;

@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> sum: array<f32>;

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  if id.x < arrayLength(&sum) {
    sum[id.x] = a[id.x] + b[id.x];
  }
}
