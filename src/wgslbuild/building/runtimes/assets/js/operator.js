// Runs the plans that the build made for an operator. See docs/reference/formats.md.

import { checked, createBuffer, readBuffer, STORAGE, UNIFORM } from "./internal/gpu.js";
import { mapValues } from "./internal/objects.js";
import { once } from "./internal/once.js";
import { pipelinesOf, planAt } from "./internal/ranges.js";
import { bestPlan, byPort, findRequest, planShortfalls } from "./internal/requests.js";
import { sha256 } from "./internal/sha256.js";
import { describeTensor, fromBytes, toBytes } from "./internal/tensors.js";

const PLAN_FORMATS = [1, 2];
const COMPUTE_STAGE = 4;
// The largest alignment that a device may ask of a uniform's offset.
const UNIFORM_ALIGNMENT = 256;

export class Operator {
  constructor({ format, operator, attributeDefaults, names, requests, shaders }) {
    if (!PLAN_FORMATS.includes(format)) {
      const known = PLAN_FORMATS.join(" and ");
      throw new Error(`These plans have format ${format}, and this runtime reads ${known}.`);
    }
    Object.assign(this, { name: operator, attributeDefaults, names, requests, shaders });
  }

  /** For `requestDevice`. A request that the adapter cannot serve fails only if it is made. */
  plansFor(adapter) {
    return this.requests.flatMap((request) => bestPlan(adapter, request) ?? []);
  }
}

export function uploadTensor(device, tensor) {
  const described = describeTensor("The tensor", tensor);
  const bytes = toBytes("The tensor", tensor.data, described);
  return { ...described, buffer: createBuffer(device, "tensor", STORAGE, bytes) };
}

export function readTensor(device, tensor) {
  const { dtype, shape, buffer } = tensor;
  return readBuffer(device, buffer, (bytes) => ({ dtype, shape, data: fromBytes(bytes, tensor) }));
}

export async function runOperator(device, operator, inputs, options = {}) {
  const given = withoutAbsent(inputs);
  const { outputs = [] } = options;
  const { request, sizes } = findRequest(operator, {
    inputs: mapValues(given, (tensor, name) => describeTensor(name, tensor)),
    attrs: withoutAbsent(options.attrs),
    args: withoutAbsent(options.args),
    outputs: Array.isArray(outputs) ? Object.fromEntries(outputs.map((n) => [n, true])) : outputs,
  });
  const best = bestPlan(device, request);
  if (!best) {
    const lacks = planShortfalls(device, request.plans.at(-1)).join("; ");
    throw new Error(
      `${operator.name} cannot run on this device: it needs ${lacks}. ` +
        "Get the device from requestDevice(adapter, [operator]), or add a profile like it.",
    );
  }
  const plan = request.axes ? planAt(best, sizes) : best;
  const compiling = Promise.all(plan.pipelines.map((p) => compile(device, operator, p)));
  // The variant's other shaders start now, so that no later size has to compile one.
  for (const other of request.axes ? pipelinesOf(best, plan.variant) : []) {
    compile(device, operator, other);
  }

  const owned = new Set();
  const create = (...settings) => {
    const buffer = createBuffer(device, ...settings);
    owned.add(buffer);
    return buffer;
  };
  try {
    // Nothing has been awaited yet, so the inputs are read before the caller can change them.
    const fill = () => makeBuffers(device, create, request, plan, byPort(operator, request, given));
    const filling = checked(device, operator.name, fill);
    const [buffers, pipelines] = await Promise.all([filling, compiling]);
    await checked(device, operator.name, () => submit(device, create, plan, pipelines, buffers));
    const results = request.results.map(async (name) => {
      const port = request.tensors[name];
      const tensor = { ...port, shape: plan.shapes?.[name] ?? port.shape, buffer: buffers[name] };
      if (options.output !== "gpu") return [name, await readTensor(device, tensor)];
      owned.delete(tensor.buffer);
      return [name, tensor];
    });
    return Object.fromEntries(await Promise.all(results));
  } finally {
    for (const buffer of owned) buffer.destroy();
  }
}

function withoutAbsent(values = {}) {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value != null));
}

function compile(device, { name, shaders }, { shader, bindings }) {
  return once(device, `${shader} ${bindings}`, async () => {
    const code = shaders[shader];
    if (sha256(`${code}\n@@entry:main`) !== shader) {
      throw new Error(`Refusing ${name}: one of its shaders does not have the digest ${shader}.`);
    }
    const layout = device.createBindGroupLayout({
      entries: bindings.map((type, binding) => ({
        binding,
        visibility: COMPUTE_STAGE,
        buffer: { type },
      })),
    });
    try {
      const pipeline = await device.createComputePipelineAsync({
        label: name,
        layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
        compute: { module: device.createShaderModule({ code }), entryPoint: "main" },
      });
      return { pipeline, layout };
    } catch (cause) {
      throw new Error(`This device refuses ${name}: ${cause.message}`, { cause });
    }
  });
}

/** Gives the buffers by name. Each call has new ones, so they start as zeros and calls can overlap. */
function makeBuffers(device, create, request, plan, inputs) {
  return mapValues(plan.buffers, ({ bytes, written }, name) => {
    if (!Object.hasOwn(inputs, name)) return create(name, STORAGE, bytes);
    const [input, port] = [inputs[name], request.tensors[name]];
    if (input.data) return create(name, STORAGE, toBytes(name, input.data, port));
    if (port.packed || port.storage !== input.storage) {
      throw new TypeError(`${name} is stored in another layout here: pass its data, not a buffer`);
    }
    if (!written) return input.buffer;
    const copy = create(name, STORAGE, bytes);
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(input.buffer, 0, copy, 0, bytes);
    device.queue.submit([encoder.finish()]);
    return copy;
  });
}

function submit(device, create, plan, pipelines, buffers) {
  const uniforms = uploadUniforms(create, plan.uniforms);
  let encoder = device.createCommandEncoder();
  let pass = encoder.beginComputePass();
  const finish = () => {
    pass.end();
    device.queue.submit([encoder.finish()]);
  };
  for (const { pipeline: index, resources, workgroups, submit: isLast } of plan.passes) {
    const { pipeline, layout } = pipelines[index];
    const entries = resources.map((name, binding) => ({
      binding,
      resource:
        typeof name === "number"
          ? uniforms[name]
          : { buffer: buffers[name], size: plan.buffers[name].bytes },
    }));
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout, entries }));
    pass.dispatchWorkgroups(...workgroups);
    if (isLast) {
      finish();
      encoder = device.createCommandEncoder();
      pass = encoder.beginComputePass();
    }
  }
  finish();
}

/** From each block as 32-bit words to its range of one buffer. */
function uploadUniforms(create, blocks) {
  let end = 0;
  const ranges = blocks.map((words) => {
    const range = { offset: end, size: words.length * 4 };
    end += Math.ceil(range.size / UNIFORM_ALIGNMENT) * UNIFORM_ALIGNMENT;
    return range;
  });
  const all = new Uint32Array(end / 4);
  blocks.forEach((words, index) => all.set(words, ranges[index].offset / 4));
  const buffer = create("uniforms", UNIFORM, all);
  return ranges.map((range) => ({ buffer, ...range }));
}
