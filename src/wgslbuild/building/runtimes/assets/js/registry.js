// The registry of operations and their variants, compatible with Doppler's.

import { deepFreeze, own } from "./internal/objects.js";
import { readText } from "./internal/read-text.js";
import { resolveUrl } from "./internal/urls.js";

const FLAGS_BY_REQUIREMENT = {
  "shader-f16": ["hasF16"],
  subgroups: ["hasSubgroups"],
  "subgroups-f16": ["hasF16", "hasSubgroups"],
};

let location = null;
// Replaced, never emptied: a load that was under way then cannot fill the new state.
let state = {};

export function setRegistryUrl(url) {
  location = url;
  clearRegistryCache();
}

export function clearRegistryCache() {
  state = {};
}

export async function getRegistry() {
  const current = state;
  try {
    return (current.registry ??= await (current.loading ??= load()));
  } finally {
    current.loading = undefined;
  }
}

async function load() {
  const url = location
    ? resolveUrl(location, import.meta.url)
    : new URL("./registry.json", import.meta.url);
  const text = await readText(url, "In a bundle, call setRegistryUrl.");
  try {
    return deepFreeze(JSON.parse(text));
  } catch (cause) {
    throw new Error(`The kernel registry at ${url} is not JSON: ${cause.message}`, { cause });
  }
}

export function getRegistrySync() {
  if (!state.registry) throw new Error("The kernel registry is not loaded: await getRegistry().");
  return state.registry;
}

export function getOperation(operation) {
  return own(getRegistrySync().operations, operation);
}

export function getVariant(operation, variant) {
  return own(getOperation(operation)?.variants, variant);
}

export function getVariantNames(operation) {
  return Object.keys(getOperation(operation)?.variants ?? {});
}

export function isVariantAvailable(operation, variant, capabilities) {
  const found = getVariant(operation, variant);
  if (found === undefined) return false;
  const flags = (found.requires ?? []).flatMap((name) => own(FLAGS_BY_REQUIREMENT, name) ?? []);
  return flags.every((flag) => capabilities?.[flag]);
}

export function getAvailableVariants(operation, capabilities) {
  return getVariantNames(operation).filter((name) =>
    isVariantAvailable(operation, name, capabilities),
  );
}

export function mergeBindings(base, override) {
  if (!override?.length) return [...base];
  const compare = (a, b) => (a.group ?? 0) - (b.group ?? 0) || a.index - b.index;
  const survives = (binding, rivals) => rivals.every((rival) => compare(binding, rival) !== 0);
  return [
    ...base.filter((binding) => survives(binding, override)),
    ...override.filter((binding, i) => survives(binding, override.slice(i + 1))),
  ].sort(compare);
}

export function resolveKernelConfig(operation, variant) {
  const found = getVariant(operation, variant);
  if (found === undefined) return null;
  const { baseBindings, baseUniforms } = getOperation(operation);
  return {
    operation,
    variant,
    wgsl: found.wgsl,
    entryPoint: found.entryPoint || "main",
    workgroup: found.workgroup,
    requires: found.requires ?? [],
    bindings: mergeBindings(baseBindings ?? [], found.bindingsOverride),
    uniforms: found.uniformsOverride ?? baseUniforms ?? null,
    wgslOverrides: found.wgslOverrides ?? {},
    sharedMemory: found.sharedMemory ?? 0,
  };
}
