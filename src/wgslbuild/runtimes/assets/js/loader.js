// From a kernel to a pipeline: fetch its WGSL, check the digest, check the device, compile once.

import { getKernel } from "./catalog.js";
import { loadPipeline } from "./internal/pipelines.js";
import { getRegistry, resolveKernelConfig } from "./registry.js";

export { loadPipeline, loadShaderModule, loadSource } from "./internal/pipelines.js";
export { setKernelBaseUrl } from "./source.js";

export async function loadVariant(device, operation, variant, options = {}) {
  await getRegistry();
  const config = resolveKernelConfig(operation, variant);
  if (config === null) throw new Error(`The registry has no variant ${operation}/${variant}.`);
  const kernel = getKernel(`${config.wgsl.trim().normalize()}#${config.entryPoint.trim()}`);
  const constants = { ...config.wgslOverrides, ...options.constants };
  const pipeline = await loadPipeline(device, kernel, { ...options, constants });
  return { kernel, pipeline, constants };
}
