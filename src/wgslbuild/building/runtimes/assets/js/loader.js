// From a kernel to a pipeline: fetch its WGSL, check the digest, check the device, compile once.

import { getKernel } from "./catalog.js";
import * as pipelines from "./internal/pipelines.js";
import { Kernel } from "./kernel.js";
import { getRegistry, resolveKernelConfig } from "./registry.js";

export { setKernelBaseUrl } from "./source.js";

/** A manifest's entry has no methods, nor has a kernel that was copied or posted to a worker. */
function readable(kernel) {
  return kernel._readSource ? kernel : { ...kernel, _readSource: Kernel.prototype._readSource };
}

export async function loadSource(kernel) {
  return pipelines.loadSource(readable(kernel));
}

export async function loadShaderModule(device, kernel, options) {
  return pipelines.loadShaderModule(device, readable(kernel), options);
}

export async function loadPipeline(device, kernel, options) {
  return pipelines.loadPipeline(device, readable(kernel), options);
}

export async function loadVariant(device, operation, variant, options = {}) {
  const given = { ...options.constants };
  await getRegistry();
  const config = resolveKernelConfig(operation, variant);
  if (config === null) throw new Error(`The registry has no variant ${operation}/${variant}.`);
  const kernel = getKernel(`${config.wgsl.trim().normalize()}#${config.entryPoint.trim()}`);
  const constants = { ...config.wgslOverrides, ...given };
  const pipeline = await loadPipeline(device, kernel, { ...options, constants });
  return { kernel, pipeline, constants };
}
