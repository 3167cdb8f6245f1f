// Pipeline constants: checking a host's values against a kernel's overrides.

import { listNames, mapValues } from "./objects.js";

/** Numbers under the keys that WebGPU wants (an override's @id, if it has one), in a fixed order. */
export function pipelineConstants(kernel, constants = {}) {
  if (!kernel.reflected) return mapValues(constants, Number);
  const values = new Map();
  for (const [name, value] of Object.entries(constants)) {
    if (value === undefined) continue;
    if (typeof value !== "boolean" && !Number.isFinite(value)) {
      throw new TypeError(`${kernel.key}: the constant ${name} must be a number or a boolean`);
    }
    const override = kernel.overrides.find(
      (each) => each.name === name || (each.id !== undefined && String(each.id) === name),
    );
    // A listed set may name an override of the module that this entry point never reads.
    if (override) values.set(override, Number(value));
    else if (!kernel.pipelines.some((each) => Object.hasOwn(each.constants, name))) {
      const names = listNames(kernel.overrides.map((each) => each.name));
      throw new TypeError(`${kernel.key} uses no override "${name}"; it uses ${names}`);
    }
  }
  return Object.fromEntries(
    kernel.overrides
      .filter((each) => values.has(each))
      .map((each) => [each.id ?? each.name, values.get(each)]),
  );
}

/** The workgroup size and bytes under these constants, if the build worked them out. */
export function workgroupUnder(kernel, constants) {
  const identify = (set) => JSON.stringify(pipelineConstants(kernel, set));
  const wanted = identify(constants);
  if (wanted === "{}") return kernel;
  return kernel.pipelines.find((each) => identify(each.constants) === wanted);
}
