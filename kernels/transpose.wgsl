// result[columns, rows] is the transpose of values[rows, columns].
// Dispatch ceil(columns / TILE) by ceil(rows / TILE) workgroups.

struct Params {
  rows: u32,
  columns: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> values: array<f32>;
@group(0) @binding(2) var<storage, read_write> result: array<f32>;

override TILE: u32 = 16;

// Going through a tile keeps both reads and writes contiguous. The spare column spreads a
// column of the tile over memory banks.
var<workgroup> tile: array<f32, TILE * (TILE + 1)>;

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_id) at: vec3<u32>) {
  let source = group.xy * TILE + at.xy;
  if source.x < params.columns && source.y < params.rows {
    tile[at.y * (TILE + 1) + at.x] = values[source.y * params.columns + source.x];
  }
  workgroupBarrier();
  let destination = group.yx * TILE + at.xy;
  if destination.x < params.rows && destination.y < params.columns {
    result[destination.y * params.rows + destination.x] = tile[at.x * (TILE + 1) + at.y];
  }
}
