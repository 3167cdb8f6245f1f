// Upload, dispatch and read back, with plain values and typed arrays.

import { workgroupUnder } from "./internal/constants.js";
import { dev } from "./internal/dev.js";
import { checked, createBuffer, isBuffer, readBuffer, STORAGE, UNIFORM } from "./internal/gpu.js";
import { gridOf } from "./internal/grid.js";
import { own } from "./internal/objects.js";
import { loadPipeline } from "./internal/pipelines.js";

const usageOf = (binding) => (binding.type === "uniform" ? UNIFORM : STORAGE);

export function upload(device, binding, value) {
  return createBuffer(device, binding.name, usageOf(binding), binding.pack(value));
}

export function allocate(device, binding, count) {
  return createBuffer(device, binding.name, usageOf(binding), binding.byteLength(count));
}

export function readBack(device, binding, buffer) {
  return readBuffer(device, buffer, (bytes) => binding.unpackTyped(bytes));
}

export async function dispatch(device, target, values, options) {
  destroy(await submit(device, target, values, options));
}

export async function runKernel(device, target, values, options) {
  const uploads = await submit(device, target, values, options);
  try {
    const outputs = uploads.filter(({ binding }) => binding.type === "storage");
    const reads = outputs.map(async ({ binding, buffer, size }) => [
      binding.name,
      await readBuffer(device, buffer, (bytes) => binding._unpackFirst(bytes, size)),
    ]);
    return Object.fromEntries(await Promise.all(reads));
  } finally {
    destroy(uploads);
  }
}

/** Gives the binding, buffer and size of all that it had to upload. */
async function submit(device, target, values, options = {}) {
  // Every argument is read before the first `await`: the caller may then change or reuse it.
  const given = { kernel: target.pipeline ? target.kernel : target, pipeline: target.pipeline };
  const constants = { ...(target.pipeline ? target.constants : options.constants) };
  const { resources, inputs } = readValues(given.kernel, values);
  const hasNoGrid = options.threads == null && options.workgroups == null;
  const grid = hasNoGrid && given.kernel.grid ? gridOf(given.kernel, inputs, constants) : options;
  const [x, y, z] = workgroupCounts(given.kernel, constants, grid);

  const { kernel, pipeline } = given.pipeline ? given : await load(device, target, constants);
  const uploads = [];
  try {
    await checked(device, kernel.key, () => {
      for (const [name, { binding, bytes, size }] of inputs) {
        if (!bytes) continue;
        resources[name] = createBuffer(device, name, usageOf(binding), bytes);
        uploads.push({ binding, buffer: resources[name], size });
      }
      const groups = kernel.createBindGroups(device, resources);
      const encoder = device.createCommandEncoder();
      const pass = encoder.beginComputePass();
      pass.setPipeline(pipeline);
      groups.forEach((group, index) => pass.setBindGroup(index, group));
      pass.dispatchWorkgroups(x, y, z);
      pass.end();
      device.queue.submit([encoder.finish()]);
    });
  } catch (error) {
    destroy(uploads);
    throw error;
  }
  return uploads;
}

/** `inputs` has each buffer binding's `size`, and its `bytes` unless it is on the device. */
function readValues(kernel, values) {
  const resources = { ...values };
  const inputs = new Map();
  for (const [name, value] of Object.entries(resources)) {
    const binding = own(kernel.bindings, name);
    if (!binding?.pack || value == null) continue;
    if (isBuffer(value) || isBuffer(value.buffer)) {
      const range = isBuffer(value) ? { buffer: value } : value;
      const { buffer, offset = 0, size = buffer.size - offset } = range;
      resources[name] = { buffer, offset, size };
      inputs.set(name, { size });
    } else {
      inputs.set(name, { binding, ...binding._pack(value) });
    }
  }
  return { resources, inputs };
}

async function load(device, target, constants) {
  if (dev) return dev.hotPipeline(device, target, constants);
  return { kernel: target, pipeline: await loadPipeline(device, target, { constants }) };
}

function workgroupCounts(kernel, constants, { threads, workgroups }) {
  const counts = [threads ?? workgroups].flat();
  const isCount = (count) => Number.isInteger(count) && count >= 0;
  const isSize = [1, 2, 3].includes(counts.length) && counts.every(isCount);
  if ((threads != null && workgroups != null) || !isSize) {
    const advice = (threads ?? workgroups) == null ? ", or declare its grid in the config" : "";
    throw new TypeError(`${kernel.key}: give threads or workgroups, as 1 to 3 whole numbers${advice}`);
  }
  if (threads == null) return counts;
  const size = workgroupUnder(kernel, constants)?.workgroupSize;
  if (!size?.every(Boolean)) {
    throw new TypeError(
      `${kernel.key} has no known workgroup size under these constants: ` +
        "list them under overrides in the config, or give workgroups",
    );
  }
  return counts.map((count, axis) => Math.ceil(count / size[axis]));
}

function destroy(uploads) {
  for (const { buffer } of uploads) buffer.destroy();
}
