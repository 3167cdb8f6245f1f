@group(0) @binding(0) var<storage, read_write> y: array<u32>;

@compute @workgroup_size(1)
fn main() {
#ifdef TWICE
  y[0] = 2 * VALUE;
#else
  y[0] = VALUE;
#endif
}
