// The WebGPU calls behind run.js and operator.js.

// The values of GPUBufferUsage, which is no global under Node.
export const STORAGE = 128;
export const UNIFORM = 64;
const COPY_DST = 8;
const COPY_SRC = 4;
const MAP_READ = 1;

/** `data` is the bytes, or how many zeros. */
export function createBuffer(device, label, usage, data) {
  const size = data.byteLength ?? data;
  const buffer = device.createBuffer({ label, size, usage: usage | COPY_SRC | COPY_DST });
  if (size !== data) device.queue.writeBuffer(buffer, 0, data);
  return buffer;
}

/** The result of `work`, or the error that WebGPU would only have logged. */
export async function checked(device, what, work) {
  device.pushErrorScope("out-of-memory");
  device.pushErrorScope("validation");
  let result, scopes;
  try {
    result = work();
  } finally {
    scopes = [device.popErrorScope(), device.popErrorScope()];
  }
  const [invalid, exhausted] = await Promise.all(scopes);
  // A buffer that could not be allocated also makes each use of it invalid.
  const error = exhausted ?? invalid;
  if (error) throw new Error(`${what} failed: ${error.message}`);
  return result;
}

/** Gives `use` the buffer's bytes, which last only until it returns. */
export async function readBuffer(device, buffer, use, size = buffer.size) {
  const copy = device.createBuffer({ size, usage: MAP_READ | COPY_DST });
  try {
    const copied = checked(device, `Reading ${buffer.label || "a buffer"}`, () => {
      const encoder = device.createCommandEncoder();
      encoder.copyBufferToBuffer(buffer, 0, copy, 0, size);
      device.queue.submit([encoder.finish()]);
    });
    await Promise.all([copied, copy.mapAsync(MAP_READ)]);
    return use(copy.getMappedRange());
  } finally {
    copy.destroy();
  }
}

export const isBuffer = (value) => typeof value?.mapAsync === "function";
