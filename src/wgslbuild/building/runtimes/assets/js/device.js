// Whether a device can run a kernel, and asking an adapter for one that can.

import { workgroupUnder } from "./internal/constants.js";
import { shortfalls } from "./internal/shortfalls.js";

export function getCapabilities(device) {
  return {
    hasF16: device.features.has("shader-f16"),
    hasSubgroups: device.features.has("subgroups"),
  };
}

export function checkDevice(device, kernel, constants) {
  checkLanguage(kernel);
  const lacks = shortfalls(device, kernel.requiredFeatures, limitsUnder(kernel, constants));
  if (lacks.length > 0) {
    throw new Error(
      `${kernel.key} cannot run on this device: it needs ${lacks.join("; ")}. ` +
        "Get the device from requestDevice(adapter, kernels), or use another variant.",
    );
  }
}

export async function requestDevice(adapter, kernels, descriptor = {}) {
  if (!adapter) throw new Error("There is no WebGPU adapter.");
  const features = new Set(descriptor.requiredFeatures);
  const limits = { ...descriptor.requiredLimits };
  const needs = [...kernels].flatMap((kernel) => kernel.plansFor?.(adapter) ?? kernel);
  needs.forEach(checkLanguage);
  for (const { key, requiredFeatures, requiredLimits } of needs) {
    const lacks = shortfalls(adapter, requiredFeatures, requiredLimits);
    if (lacks.length > 0) {
      throw new Error(`${key} cannot run on this adapter: it needs ${lacks.join("; ")}.`);
    }
    for (const feature of requiredFeatures) features.add(feature);
    for (const [name, value] of Object.entries(requiredLimits)) {
      limits[name] = Math.max(limits[name] ?? 0, value);
    }
  }
  return adapter.requestDevice({
    ...descriptor,
    requiredFeatures: [...features],
    requiredLimits: limits,
  });
}

/** Where there is no list of language features, the compiler is left to judge. */
function checkLanguage({ key, requiredLanguageFeatures = [] }) {
  const offered = globalThis.navigator?.gpu?.wgslLanguageFeatures;
  const lacks = requiredLanguageFeatures.filter((name) => offered && !offered.has(name));
  if (lacks.length > 0) {
    throw new Error(
      `${key} cannot run here: it needs the WGSL language feature ${lacks.join(", ")}. ` +
        "Use a newer browser, or another variant.",
    );
  }
}

/** `requiredLimits` covers every listed set of constants; one pipeline may need less. */
function limitsUnder(kernel, constants) {
  const { workgroupSize, workgroupBytes } = workgroupUnder(kernel, constants) ?? {};
  const [x, y, z] = workgroupSize ?? [0, 0, 0];
  return {
    ...kernel.requiredLimits,
    maxComputeWorkgroupSizeX: x,
    maxComputeWorkgroupSizeY: y,
    maxComputeWorkgroupSizeZ: z,
    maxComputeInvocationsPerWorkgroup: x * y * z,
    maxComputeWorkgroupStorageSize: workgroupBytes,
  };
}
