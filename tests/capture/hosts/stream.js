// Uses every kind of command, correctly. A replay that misreads one gives other numbers.
import { MAIN, U, X, floats } from "./gpu.js";

export async function stream({ device, buffer, submit, run, read }) {
  const x = device.createBuffer({ size: 512, usage: U.STORAGE | U.SRC | U.DST, mappedAtCreation: true });
  new Float32Array(x.getMappedRange(256, 64)).set(floats(16));
  x.unmap();
  device.queue.writeBuffer(x, 264, floats(8, (i) => 100 + i), 3, 2);
  const staging = device.createBuffer({ size: 16, usage: U.WRITE | U.SRC });
  await staging.mapAsync(2);
  new Float32Array(staging.getMappedRange(8)).fill(50);
  staging.unmap();
  submit((encoder) => {
    encoder.copyBufferToBuffer(staging, 8, x, 276, 8);
    encoder.clearBuffer(x, 260, 4);
  });

  const layout = device.createBindGroupLayout({
    entries: [
      { binding: 1, visibility: 4, buffer: { type: "uniform", hasDynamicOffset: true } },
      { binding: 0, visibility: 4, buffer: { type: "storage", hasDynamicOffset: true } },
    ],
  });
  const scales = buffer(floats(256), U.UNIFORM);
  const counts = buffer(new Uint32Array(4), U.STORAGE | U.INDIRECT);
  const count = `${X.replace("f32", "u32")}${MAIN} { if id.x < 4 { x[id.x] = 1 + u32(id.x == 1); } }`;
  run("count", count, [counts]);
  const scale = `${X}@group(0) @binding(1) var<uniform> by: f32; override PLUS: f32;
    ${MAIN} { x[id.x] = x[id.x] * by + PLUS; }`;
  const ranges = [{ buffer: x, size: 64 }, { buffer: scales, offset: 256, size: 4 }];
  run("scale", scale, ranges, { layout, offsets: [256, 512], counts, constants: { PLUS: 0.5 } });
  return (await read(x)).slice(64, 80);
}
