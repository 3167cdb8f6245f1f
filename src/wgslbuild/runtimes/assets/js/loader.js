// From a kernel to a pipeline: fetch its WGSL, check the digest, check the device, compile once.

import { getKernel } from "./catalog.js";
import { checkDevice } from "./device.js";
import { pipelineConstants } from "./internal/constants.js";
import { readText } from "./internal/read-text.js";
import { sha256 } from "./internal/sha256.js";
import { getRegistry, resolveKernelConfig } from "./registry.js";

// In a variable, because bundlers take a literal in `new URL` for a file to copy.
const DEFAULT_FOLDER = "../wgsl/";

let folder = DEFAULT_FOLDER;
const cachesByDevice = new WeakMap();

export function setKernelBaseUrl(url) {
  folder = url == null ? DEFAULT_FOLDER : String(url).replace(/\/?$/, "/");
}

export async function loadSource(kernel) {
  const path = kernel.kernel.split("/").map(encodeURIComponent).join("/");
  const url = new URL(path, new URL(folder, import.meta.url));
  const text = await readText(url);
  try {
    return verified(kernel, text, url);
  } catch {
    // An HTTP cache may still hold the file of an earlier build.
    return verified(kernel, await readText(url, { cache: "reload" }), url);
  }
}

export async function loadShaderModule(device, kernel, { source } = {}) {
  const code = source === undefined ? undefined : verified(kernel, source, "the given source");
  return once(device, kernel.digest, async () =>
    device.createShaderModule({ label: kernel.kernel, code: code ?? (await loadSource(kernel)) }),
  );
}

export async function loadPipeline(device, kernel, { constants, source } = {}) {
  if (kernel.stage !== "compute") {
    throw new TypeError(`${kernel.key} is a ${kernel.stage} entry point: use loadShaderModule`);
  }
  const values = pipelineConstants(kernel, constants);
  for (const { name, id, required } of kernel.overrides) {
    if (required && !Object.hasOwn(values, id ?? name)) {
      throw new TypeError(`${kernel.key} needs a value for the override ${name}`);
    }
  }
  checkDevice(device, kernel, constants);
  const module = await loadShaderModule(device, kernel, { source });
  return once(device, kernel.digest + JSON.stringify(values), async () => {
    const layout = kernel.bindGroupLayouts
      ? device.createPipelineLayout({
          bindGroupLayouts: kernel.getBindGroupLayouts(device),
          immediateSize: kernel.immediateBytes,
        })
      : "auto";
    const compute = { module, entryPoint: kernel.entry, constants: values };
    try {
      return await device.createComputePipelineAsync({ label: kernel.key, layout, compute });
    } catch (cause) {
      throw new Error(`This device refuses ${kernel.key}: ${cause.message}`, { cause });
    }
  });
}

export async function loadVariant(device, operation, variant, options = {}) {
  await getRegistry();
  const config = resolveKernelConfig(operation, variant);
  if (config === null) throw new Error(`The registry has no variant ${operation}/${variant}.`);
  const kernel = getKernel(`${config.wgsl.trim().normalize()}#${config.entryPoint.trim()}`);
  const constants = { ...config.wgslOverrides, ...options.constants };
  return { kernel, pipeline: await loadPipeline(device, kernel, { ...options, constants }) };
}

/** The text as the build hashed it, whatever a checkout or a server did to its line ends. */
function verified(kernel, text, origin) {
  const source = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const digest = sha256(`${source}\n@@entry:${kernel.entry}`);
  if (digest !== kernel.digest) {
    throw new Error(
      `Refusing ${kernel.key}: ${origin} has the digest ${digest}, not ${kernel.digest}. ` +
        "The WGSL and this runtime must come from the same build.",
    );
  }
  return source;
}

/** Callers share one promise. A failure is forgotten, so that a later call tries again. */
function once(device, key, make) {
  if (!cachesByDevice.has(device)) cachesByDevice.set(device, new Map());
  const cache = cachesByDevice.get(device);
  if (!cache.has(key)) {
    const promise = make();
    promise.catch(() => cache.delete(key));
    cache.set(key, promise);
  }
  return cache.get(key);
}
