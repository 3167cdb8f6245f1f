// Records what an application does with WebGPU: its shaders for a build to check (`recordShaders`),
// or all its calls and data for `wgslbuild test` to replay (`recordCapture`).
// It imports nothing, so it can be copied anywhere.

export function recordShaders(device) {
  const byCode = new Map();
  const byModule = new WeakMap();
  const undo = [];
  let recording = true;

  function observe(method, note) {
    const observed = (original) =>
      function (descriptor, ...rest) {
        const result = original.call(this, descriptor, ...rest);
        if (recording) note(descriptor, result);
        return result;
      };
    undo.push(wrap(device, method, observed));
  }

  function notePipeline(descriptor) {
    const stage = descriptor?.compute;
    const shader = byModule.get(stage?.module);
    if (!shader) return;
    const constants = Object.fromEntries(
      Object.keys(stage.constants ?? {})
        .sort()
        .map((name) => [name, Number(stage.constants[name])]),
    );
    shader.pipelines.add(JSON.stringify({ entry: stage.entryPoint, constants }));
  }

  observe("createShaderModule", ({ code, label }, module) => {
    const text = String(code);
    if (!byCode.has(text)) byCode.set(text, { text, label, pipelines: new Set() });
    byModule.set(module, byCode.get(text));
  });
  observe("createComputePipeline", notePipeline);
  observe("createComputePipelineAsync", notePipeline);

  async function files() {
    const named = await Promise.all(
      [...byCode.values()].filter(isKernel).map(async (shader) => [await fileName(shader), shader]),
    );
    named.sort(([a], [b]) => (a < b ? -1 : 1));
    const lines = named.map(([name, shader]) => JSON.stringify(variant(name, shader)));
    return {
      ...Object.fromEntries(named.map(([name, shader]) => [name, shader.text])),
      "variants.json": `[\n${lines.join(",\n")}\n]\n`,
    };
  }

  function stop() {
    recording = false;
    for (const restore of undo.splice(0)) restore();
  }

  return { files, save: async (folder) => save(await files(), folder), stop };
}

/** Replaces a method with `around(original)`, and returns a function that puts it back. */
function wrap(owner, method, around) {
  const own = Object.getOwnPropertyDescriptor(owner, method);
  const value = around(owner[method]);
  const enumerable = own?.enumerable ?? true;
  Object.defineProperty(owner, method, { value, enumerable, writable: true, configurable: true });
  return () => {
    // If something else has wrapped the method since, its wrapper still calls ours.
    if (owner[method] !== value) return;
    if (own) Object.defineProperty(owner, method, own);
    else delete owner[method];
  };
}

/** Makes a property, if there is one, give `change(value, object)`. */
function wrapGetter(owner, property, change) {
  const own = Object.getOwnPropertyDescriptor(owner, property);
  if (!own?.get || !own.configurable) return () => {};
  function get() {
    return change(own.get.call(this), this);
  }
  Object.defineProperty(owner, property, { ...own, get });
  return () => Object.defineProperty(owner, property, own);
}

async function save(files, root) {
  for (const [path, contents] of Object.entries(files)) {
    const [name, parent] = path.split("/").reverse();
    const folder = parent ? await root.getDirectoryHandle(parent, { create: true }) : root;
    const stream = await (await folder.getFileHandle(name, { create: true })).createWritable();
    await stream.write(contents);
    await stream.close();
  }
}

async function sha256(bytes) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

// A library may compile a module with no entry point to probe for a feature. A build refuses those.
function isKernel({ text, pipelines }) {
  return pipelines.size > 0 || /@\s*(compute|vertex|fragment)\b/.test(withoutComments(text));
}

function withoutComments(text) {
  let depth = 0; // block comments nest
  let inLineComment = false;
  return text.replace(/\/\*|\*\/|[^]/g, (piece, at) => {
    if (inLineComment) inLineComment = !/[\n-\r\x85\u2028\u2029]/.test(piece);
    else if (piece === "/*") depth++;
    else if (depth > 0) depth -= piece === "*/";
    else if (text.startsWith("//", at)) inLineComment = true;
    else return piece;
    return " ";
  });
}

async function fileName({ text, label }) {
  const hash = await sha256(new TextEncoder().encode(text));
  const stem = String(label || "shader").replace(/\W+/g, "_").slice(0, 60);
  return `${stem}_${hash.slice(0, 12)}.wgsl`;
}

function variant(name, shader) {
  const pipelines = [...shader.pipelines].sort().map((json) => JSON.parse(json));
  const listed = { source: name, output: name };
  if (pipelines.length > 0 && pipelines.every(({ entry }) => entry !== undefined)) {
    listed.entries = [...new Set(pipelines.map(({ entry }) => entry))];
  }
  if (pipelines.some(({ constants }) => Object.keys(constants).length > 0)) {
    listed.overrides = pipelines.map((set) => (set.entry === undefined ? set.constants : set));
  }
  return listed;
}

export function recordCapture(scope = globalThis) {
  const calls = [];
  const { settled, stop } = logCalls(scope, (call, bytes) => calls.push([call, bytes?.slice()]));

  async function files() {
    await settled();
    const stored = { "capture.json": '{"format": 1, "kind": "wgslbuild capture"}\n' };
    let lines = "";
    for (const [call, bytes] of [...calls]) {
      if (bytes) stored[dataPath(call, (call.data ??= await sha256(bytes)))] = bytes;
      lines += `${JSON.stringify(call)}\n`;
    }
    return { ...stored, [`calls/${crypto.randomUUID()}.jsonl`]: lines };
  }

  return { files, save: async (folder) => save(await files(), folder), stop };
}

function dataPath({ call }, hash) {
  return call === "createShaderModule" ? `shaders/${hash.slice(0, 12)}.wgsl` : `data/${hash}`;
}

const LOGGED = {
  GPUAdapter: /^requestDevice$/,
  GPUDevice: /^(create|import|pushErrorScope|popErrorScope)/,
  GPUQueue: /^(submit|write|copy)/,
  GPUBuffer: /^(mapAsync|getMappedRange|unmap)$/,
  GPUTexture: /^createView$/,
  GPUCanvasContext: /^getCurrentTexture$/,
  GPUCommandEncoder: /^(begin|copy|clear|resolve|finish)/,
  GPUComputePassEncoder: /^(set|dispatch|end$)/,
  GPURenderPassEncoder: /^(setPipeline|setBindGroup|executeBundles|end)$/,
  GPURenderBundleEncoder: /^(setPipeline|setBindGroup|finish)$/,
};
const WITH_CALL_SITE = /^(create(Shader|Buffer|Texture|BindGroup$|.*Pipeline)|dispatch|write|getMapped)/;
// Libraries keep objects of their own in descriptors, so only WebGPU's members are followed.
const NESTED = new Set(
  `alpha attributes bindGroupLayouts blend buffer buffers color colorAttachments compute constants
  depthStencil depthStencilAttachment entries externalTexture fragment multisample origin primitive
  requiredFeatures requiredLimits resource sampler size stencilBack stencilFront storageTexture
  targets texture vertex viewFormats`.split(/\s+/),
);

/**
 * Calls `emit(call, bytes)` for each WebGPU call in `scope`. `bytes` is valid only during the call.
 * Python reads the log, and is the one place that knows what the calls mean.
 */
function logCalls(scope, emit, profile) {
  const ids = new WeakMap();
  const stacks = new Map();
  const mappings = new WeakMap();
  const queues = [];
  const pending = new Set();
  const undo = [];
  let count = 0;
  let paused = false;

  const name = (object) => (ids.has(object) || ids.set(object, ++count), ids.get(object));
  const log = (call, bytes) => void (paused || emit(call, bytes));

  /** Runs the recorder's own work, which is not logged and must never fail the application. */
  function quietly(work) {
    const before = paused;
    paused = true;
    try {
      return work();
    } finally {
      paused = before;
    }
  }

  function track(promise) {
    const done = promise.catch(() => {}).then(() => pending.delete(done));
    pending.add(done);
  }

  function plain(value, depth = 0) {
    if (typeof value === "bigint") return Number(value);
    if (typeof value !== "object" || value === null || depth > 8) return depth > 8 ? null : value;
    if (ids.has(value)) return { $: ids.get(value) };
    if (Symbol.iterator in value) return Array.from(value, (item) => plain(item, depth + 1));
    const members = {};
    for (const key in value) {
      const member = value[key];
      const wanted = typeof member !== "object" || ids.has(member) || NESTED.has(key);
      if (wanted && key !== "code") members[key] = plain(member, depth + 1);
    }
    return members;
  }

  function callSite(above) {
    const holder = {};
    const limit = Error.stackTraceLimit;
    Error.stackTraceLimit = 32;
    Error.captureStackTrace?.(holder, above);
    Error.stackTraceLimit = limit;
    const stack = String(holder.stack ?? "");
    if (!stacks.has(stack)) {
      stacks.set(stack, stacks.size);
      log({ call: "stack", args: stack.split("\n") });
    }
    return stacks.get(stack);
  }

  /** Takes the data out of a call's arguments. */
  function dataOf(call, args) {
    if (call.call === "createShaderModule") return new TextEncoder().encode(args[0].code);
    const at = { writeBuffer: 2, writeTexture: 1, setImmediates: 1 }[call.call];
    if (call.call === "setBindGroup" && args.length > 3) {
      args.splice(2, 3, args[2].subarray(args[3], args[3] + args[4]));
    }
    if (at === undefined) return undefined;
    const [data] = args.splice(at, 1, null);
    call.type = data[Symbol.toStringTag];
    const bytes = ArrayBuffer.isView(data)
      ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
      : new Uint8Array(data);
    if (call.call === "writeTexture") return bytes;
    const [, first = 0, length = Infinity] = args.splice(at);
    const unit = data.BYTES_PER_ELEMENT ?? 1;
    return bytes.subarray(Number(first) * unit, (Number(first) + Number(length)) * unit);
  }

  function noteMapping(buffer, method, args, result, at) {
    if (method === "mapAsync") mappings.set(buffer, args[0] & 1 ? null : []);
    if (method !== "getMappedRange") return;
    const range = { on: name(buffer), args: [Number(args[0] ?? 0)], at };
    if (!mappings.has(buffer)) mappings.set(buffer, []); // mapped at creation
    if (mappings.get(buffer)) mappings.get(buffer).push([range, result]);
    else log({ call: "read", ...range }, new Uint8Array(result));
  }

  function noteUnmapping(buffer) {
    for (const [range, memory] of mappings.get(buffer)?.splice(0) ?? []) {
      if (memory.byteLength) log({ call: "wrote", ...range }, new Uint8Array(memory));
    }
  }

  function noteDevice(device) {
    const on = name(device);
    const adapter = quietly(() => plain(device.adapterInfo ?? {}));
    log({ call: "queue", on, args: [adapter], gives: name(device.queue) });
    queues.push(new WeakRef(device.queue));
    watchFeatures(device, "features", profile?.features);
    device.addEventListener?.("uncapturederror", ({ error }) =>
      log({ call: "error", on, args: [error.message] }),
    );
    device.lost.then(({ reason, message }) => {
      if (reason !== "destroyed") log({ call: "lost", on, args: [message] });
    });
  }

  function note(self, method, given, result, above) {
    const at = WITH_CALL_SITE.test(method) ? callSite(above) : undefined;
    if (self instanceof scope.GPUBuffer) return noteMapping(self, method, given, result, at);
    const call = { call: method, on: name(self), at };
    const args = method === "getCurrentTexture" ? [descriptorOf(result)] : [...given];
    const bytes = dataOf(call, args);
    call.args = args.map((argument) => plain(argument));
    if (result instanceof Promise) {
      const gives = (call.gives = ++count);
      result.then(
        (value) => {
          if (method === "popErrorScope") log({ call: "caught", on: gives, args: [value?.message] });
          else ids.set(value, gives);
          if (method === "requestDevice") noteDevice(value);
        },
        (error) => log({ call: "rejected", on: gives, args: [error.message] }),
      );
    } else if (result) call.gives = name(result);
    log(call, bytes);
  }

  const logged = (method) => (original) =>
    function recorded(...args) {
      if (paused) return original.apply(this, args);
      const attempt = (step) => {
        try {
          return step();
        } catch (error) {
          log({ call: "failed", args: [`${method}: ${error}`] });
        }
      };
      // An iterator can be read only once, and the log needs it too.
      args = args.map((given) => (typeof given?.next === "function" ? [...given] : given));
      if (method === "unmap") attempt(() => noteUnmapping(this));
      const changed = attempt(() => quietly(() => drawn.before(method, args)));
      const result = original.apply(this, changed ?? args);
      if (result instanceof Promise) track(result);
      attempt(() => note(this, method, args, result, recorded));
      attempt(() => quietly(() => drawn.after(this, method, args, result, changed)));
      // A promise that we have handled would no longer be reported if the application does not.
      return result instanceof Promise ? result.then() : result;
    };

  /** Logs the features that the application tests for, and hides those outside `allowed`. */
  function watchFeatures(owner, member, allowed) {
    const real = owner[member];
    if (!real) return;
    const shown = new Set([...real].filter((feature) => allowed?.includes(feature) ?? true));
    const has = (feature) => {
      const present = Set.prototype.has.call(shown, feature);
      if (present && !tested.has(feature) && tested.add(feature)) {
        log({ call: "tested", args: [feature] });
      }
      return present;
    };
    Object.defineProperty(shown, "has", { value: has });
    Object.defineProperty(owner, member, { value: shown, configurable: true });
    undo.push(() => delete owner[member]);
  }

  const tested = new Set();
  const drawn = keepDrawn(scope, { name, emit, track, quietly });
  if (profile) undo.push(...limitTo(profile, scope));
  for (const [type, methods] of Object.entries(LOGGED)) {
    const prototype = scope[type]?.prototype ?? {};
    for (const method of Object.getOwnPropertyNames(prototype)) {
      if (methods.test(method)) undo.push(wrap(prototype, method, logged(method)));
    }
  }
  const watched = (original) =>
    async function (...args) {
      const adapter = await original.apply(this, args);
      if (adapter) watchFeatures(adapter, "features", profile?.features);
      return adapter;
    };
  undo.push(wrap(scope.GPU.prototype, "requestAdapter", watched));
  for (const size of ["subgroupMinSize", "subgroupMaxSize"]) {
    const asked = (real, info) => {
      if (!paused && !tested.has(size) && tested.add(size)) {
        log({ call: "subgroupSizes", args: quietly(() => [info.subgroupMinSize, info.subgroupMaxSize]) });
      }
      return real;
    };
    undo.push(wrapGetter(scope.GPUAdapterInfo.prototype, size, asked));
  }
  const watchGpu = (gpu) => watchFeatures(gpu, "wgslLanguageFeatures", profile?.language);
  if (scope.navigator?.gpu) watchGpu(scope.navigator.gpu);

  /** Resolves once the device has done all that it was given. */
  async function settled() {
    await Promise.allSettled(queues.map((queue) => queue.deref()?.onSubmittedWorkDone()));
    await Promise.all(pending);
  }

  function stop() {
    paused = true;
    for (const restore of undo.splice(0).reverse()) restore();
  }

  return { settled, stop, watchGpu };
}

/** Makes adapters show no more than a profile's limits, and refuse a device that asks for more. */
function limitTo(profile, scope) {
  const limits = scope.GPUSupportedLimits.prototype;
  const undo = Object.entries(profile.limits).map(([limit, most]) => {
    const worse = limit.startsWith("min") ? Math.max : Math.min;
    return wrapGetter(limits, limit, (real) => worse(real, most));
  });
  const refusing = (original) =>
    async function (descriptor) {
      for (const feature of descriptor?.requiredFeatures ?? []) {
        if (!profile.features.includes(feature)) {
          throw new TypeError(`the profile ${profile.name} lacks the feature ${feature}`);
        }
      }
      for (const [limit, wanted] of Object.entries(descriptor?.requiredLimits ?? {})) {
        const offered = profile.limits[limit];
        if (limit.startsWith("min") ? wanted < offered : wanted > offered) {
          const message = `${limit} is ${offered} in the profile ${profile.name}, not ${wanted}`;
          throw new DOMException(message, "OperationError");
        }
      }
      return original.call(this, descriptor);
    };
  return [...undo, wrap(scope.GPUAdapter.prototype, "requestDevice", refusing)];
}

const BUFFER = { MAP_READ: 1, COPY_SRC: 4, COPY_DST: 8, BINDABLE: 64 | 128 };
const TEXTURE = { COPY_SRC: 1, BINDABLE: 4 | 8 };
const STORAGE_USAGE = { buffer: 128, texture: 8 };

/**
 * Keeps what a replay cannot compute, such as the result of a render pass or an image, once a
 * dispatch may read it. The copy is made at the end of a pass that binds it, when it must be alive.
 */
function keepDrawn(scope, { name, emit, track, quietly }) {
  const makers = new WeakMap();
  const bound = new WeakMap(); // the resources of a bind group, a pass or a bundle
  const copies = new WeakMap(); // by encoder
  const widened = new WeakMap(); // the descriptors of the resources that we gave COPY_SRC
  const drawn = new WeakSet();
  const storingModules = new WeakSet();
  let drawsStore = false;
  let computes = false;

  const isBuffer = (resource) => resource instanceof scope.GPUBuffer;
  const flagsOf = (resource) => (isBuffer(resource) ? BUFFER : TEXTURE);
  const resourceOf = (given) =>
    given instanceof scope.GPUTextureView ? makers.get(given) : (given?.buffer ?? given?.texture ?? given);
  const append = (map, key, items) => map.set(key, new Set([...(map.get(key) ?? []), ...items]));

  function keep(encoder, resource) {
    if (!widened.has(resource) && !(resource.usage & flagsOf(resource).COPY_SRC)) return;
    drawn.delete(resource);
    function staging(size, ...layout) {
      const usage = BUFFER.MAP_READ | BUFFER.COPY_DST;
      const buffer = makers.get(encoder).createBuffer({ size, usage });
      const args = [{ $: name(resource) }, ...layout];
      emit({ call: "keep", on: name(encoder), args, gives: name(buffer) });
      append(copies, encoder, [buffer]);
      return buffer;
    }
    if (isBuffer(resource)) {
      const size = resource.size - (resource.size % 4);
      return encoder.copyBufferToBuffer(resource, 0, staging(size), 0, size);
    }
    const texel = resource.sampleCount > 1 ? 0 : texelBytes(resource.format);
    for (let mipLevel = 0; texel && mipLevel < resource.mipLevelCount; mipLevel++) {
      const shrunk = (length) => length >> mipLevel || 1;
      const layers = resource.depthOrArrayLayers;
      const [width, rowsPerImage] = [resource.width, resource.height].map(shrunk);
      const size = [width, rowsPerImage, resource.dimension === "3d" ? shrunk(layers) : layers];
      const bytesPerRow = Math.ceil((width * texel) / 256) * 256;
      const buffer = staging(bytesPerRow * size[1] * size[2], mipLevel, bytesPerRow);
      const target = { buffer, bytesPerRow, rowsPerImage };
      encoder.copyTextureToBuffer({ texture: resource, mipLevel }, target, size);
    }
  }

  function readCopy(buffer) {
    const read = () => {
      emit({ call: "kept", on: name(buffer) }, new Uint8Array(buffer.getMappedRange()));
      buffer.destroy();
    };
    track(buffer.mapAsync(BUFFER.MAP_READ).then(() => quietly(read)));
  }

  function endPass(pass) {
    for (const resource of bound.get(pass) ?? []) {
      if (pass instanceof scope.GPUComputePassEncoder) {
        if (drawn.has(resource)) keep(makers.get(pass), resource);
      } else if (resource.usage & STORAGE_USAGE[isBuffer(resource) ? "buffer" : "texture"]) {
        drawn.add(resource);
        // A dispatch may change it, so its end would be too late.
        if (computes) keep(makers.get(pass), resource);
      }
    }
  }

  /** Returns the arguments to call the method with, if they must differ. */
  function before(method, [first, ...rest]) {
    const flags = { createBuffer: BUFFER, createTexture: TEXTURE }[method];
    if (flags && first?.usage & flags.BINDABLE && !(first.usage & flags.COPY_SRC)) {
      // The descriptor may be frozen, or have getters that need their own `this`.
      const get = (_, key) => (key === "usage" ? first.usage | flags.COPY_SRC : first[key]);
      return [new Proxy({}, { get, has: (_, key) => key in first })];
    }
    const source = /^copy(Buffer|Texture)To/.test(method) && resourceOf(first);
    if (!widened.has(source)) return undefined;
    // The device must still refuse a copy from it.
    const create = isBuffer(source) ? "createBuffer" : "createTexture";
    const twin = makers.get(source)[create](widened.get(source));
    const member = isBuffer(source) ? "buffer" : "texture";
    return [source === first ? twin : { ...first, [member]: twin }, ...rest];
  }

  function after(self, method, args, result, changed) {
    const [first, second] = args;
    if (result) makers.set(result, self);
    if (changed && method.startsWith("create")) {
      widened.set(result, { ...first, mappedAtCreation: false });
      Object.defineProperty(result, "usage", { value: first.usage });
    } else if (method === "createShaderModule") {
      if (/read_write|texture_storage/.test(first.code)) storingModules.add(result);
    } else if (method.startsWith("createRenderPipeline")) {
      drawsStore ||= storingModules.has(first.fragment?.module);
    } else if (method.startsWith("createComputePipeline")) computes = true;
    else if (method === "createBindGroup") {
      append(bound, result, Array.from(first.entries, (entry) => resourceOf(entry.resource)));
    } else if (method === "setBindGroup") {
      if (drawsStore || self instanceof scope.GPUComputePassEncoder) {
        append(bound, self, bound.get(second) ?? []);
      }
    } else if (method === "executeBundles") {
      for (const bundle of first) append(bound, self, bound.get(makers.get(bundle)) ?? []);
    } else if (method === "beginRenderPass") {
      for (const target of [...first.colorAttachments, first.depthStencilAttachment]) {
        const views = [target?.view, target?.resolveTarget];
        for (const texture of views.map(resourceOf)) if (texture) drawn.add(texture);
      }
    } else if (method === "resolveQuerySet") drawn.add(args[3]);
    else if (method.startsWith("copy")) {
      const target = resourceOf(typeof second === "object" ? second : args[2]);
      if (method.startsWith("copyExternal") || drawn.has(resourceOf(first))) drawn.add(target);
    } else if (method === "end") endPass(self);
    else if (method === "submit") {
      for (const commands of first) copies.get(makers.get(commands))?.forEach(readCopy);
    }
  }

  return { before, after };
}

function descriptorOf({ format, width, height }) {
  return { format, size: [width, height] };
}

/** 0 for a format that cannot be copied in one piece. */
function texelBytes(format) {
  if (/^(rgb9e5|rgb10a2|rg11b10)/.test(format)) return 4;
  const [, channels, bits] = /^(r|rg|rgba|bgra|depth)(8|16|32)[a-z]+(-srgb)?$/.exec(format) ?? [];
  return channels ? ((channels === "depth" ? 1 : channels.length) * bits) / 8 : 0;
}
