// Upload, dispatch and read back, with plain values and typed arrays.

import { workgroupUnder } from "./internal/constants.js";
import { dev } from "./internal/dev.js";
import { checked, createBuffer, isBuffer, readBuffer, STORAGE, UNIFORM } from "./internal/gpu.js";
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
    const outputs = uploads.filter(([binding]) => binding.type === "storage");
    const reads = outputs.map(async ([binding, buffer, value]) => {
      const result = await readBack(device, binding, buffer);
      // A buffer is a whole number of words and never empty, so it may hold more than was given.
      const length = lengthOf(value, ArrayBuffer.isView(result));
      return [binding.name, length < result.length ? result.slice(0, length) : result];
    });
    return Object.fromEntries(await Promise.all(reads));
  } finally {
    destroy(uploads);
  }
}

function lengthOf(value, isFlat) {
  return value.length * (isFlat && value[0]?.length ? lengthOf(value[0], isFlat) : 1);
}

/** Gives the binding, buffer and value of all that it had to upload. */
async function submit(device, target, values, options = {}) {
  const { kernel, pipeline, constants } = await load(device, target, options.constants);
  const [x, y, z] = workgroupCounts(kernel, constants, options);
  const uploads = [];
  try {
    await checked(device, kernel.key, () => {
      const resources = { ...values };
      for (const [name, value] of Object.entries(values)) {
        const binding = own(kernel.bindings, name);
        if (!binding?.pack || value == null || isBuffer(value) || isBuffer(value.buffer)) continue;
        resources[name] = upload(device, binding, value);
        uploads.push([binding, resources[name], value]);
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

async function load(device, target, constants) {
  if (target.pipeline) return target;
  if (dev) return dev.hotPipeline(device, target, constants);
  return { kernel: target, constants, pipeline: await loadPipeline(device, target, { constants }) };
}

function workgroupCounts(kernel, constants, { threads, workgroups }) {
  const counts = [threads ?? workgroups].flat();
  const isCount = (count) => Number.isInteger(count) && count >= 0;
  const isSize = [1, 2, 3].includes(counts.length) && counts.every(isCount);
  if ((threads != null && workgroups != null) || !isSize) {
    throw new TypeError(`${kernel.key}: give threads or workgroups, as 1 to 3 whole numbers`);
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
  for (const [, buffer] of uploads) buffer.destroy();
}
