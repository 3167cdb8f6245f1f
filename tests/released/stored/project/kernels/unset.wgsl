override FILL: f32;
var<workgroup> tile: array<f32, 8>;
@group(0) @binding(0) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(8)
fn fill(@builtin(local_invocation_index) i: u32) {
  tile[i] = FILL;
  workgroupBarrier();
  for (var k = 0u; k < 8u; k++) { y[i] += tile[k]; }
}

@compute @workgroup_size(1)
fn clear() { y[0] = 0.0; }
