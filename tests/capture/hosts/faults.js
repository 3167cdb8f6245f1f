// Each module's label says what is, or is not, wrong with its use.
import { MAIN, U, X, floats } from "./gpu.js";

export function faults({ buffer, run }) {
  const x = (length = 8) => buffer(floats(length), U.STORAGE, "values");
  const counted = (use) => `${X}struct P { scale: f32, n: u32 }
@group(0) @binding(1) var<uniform> p: P;
${MAIN} { ${use} }`;
  const uniform = (data) => buffer(data, U.UNIFORM);
  const bounded = counted("if id.x < p.n { x[id.x] *= p.scale; }");

  run("past-the-end", `${X}${MAIN} {\n  x[id.x] = 1; }`, [x(12)], { counts: 2, times: 40 });
  run("discarded", `${X}@group(0) @binding(1) var<storage> y: array<f32>;
    ${MAIN} { x[id.x] = select(0, y[id.x], id.x < 4); }`, [x(), x(4)]);
  run("float-for-integer", bounded, [x(), uniform(new Float32Array([2, 10000]).buffer)]);
  run("integer-for-float", `${bounded} `, [x(), uniform(new Uint32Array([2, 8]))]);
  const mixed = new Float32Array([2, 0]);
  new Uint32Array(mixed.buffer)[1] = 0x3e3779b9;
  run("other-view", `${bounded}  `, [x(), uniform(mixed)]);
  run("bitcast", counted("let n = p.n; x[id.x] = bitcast<f32>(n);"), [x(), uniform(new Float32Array([2, 3]))]);
  run("never-read", counted("x[id.x] = p.scale;"), [x(), uniform(new Float32Array([2, 3]))]);

  // Only the indices that the first dispatch computes show the second one's race.
  const indices = buffer(new Uint32Array(8).map((_, i) => i));
  run("halve", `${X.replace("f32", "u32")}${MAIN} { x[id.x] /= 2; }`, [indices]);
  run("scatter", `${X}@group(0) @binding(1) var<storage> to: array<u32>;
    ${MAIN} { x[to[id.x]] = f32(id.x); }`, [x(), indices]);

  const cells = buffer(new Float32Array(48).fill(1));
  run("wraps", `${X}@group(0) @binding(1) var<storage> cells: array<f32>;
    ${MAIN} { x[id.x] = cells[(id.x - 1) % 48]; }`, [x(), cells]);
}
