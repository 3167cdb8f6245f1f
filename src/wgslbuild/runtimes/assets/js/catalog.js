// This build's kernels, by key.

import { DESCRIPTIONS } from "./descriptions.js";
import { KERNEL_REF_CONTENT_DIGESTS } from "./digests.js";
import { mapValues, own } from "./internal/objects.js";
import { Kernel } from "./kernel.js";

const kernels = new Map();

export function getKernelKeys() {
  return Object.keys(DESCRIPTIONS.kernels);
}

export function getKernel(key) {
  if (!kernels.has(key)) kernels.set(key, new Kernel(describe(key)));
  return kernels.get(key);
}

function describe(key) {
  const facts = own(DESCRIPTIONS.kernels, key);
  if (facts === undefined) {
    throw new Error(`This build has no kernel "${key}". A key is "<file>#<entry point>".`);
  }
  const signature = DESCRIPTIONS.signatures[facts.signature];
  const cut = key.lastIndexOf("#");
  return {
    ...facts,
    ...signature,
    kernel: key.slice(0, cut),
    entry: key.slice(cut + 1),
    digest: KERNEL_REF_CONTENT_DIGESTS[key],
    structs: mapValues(signature.structs, (id) => DESCRIPTIONS.structs[id]),
  };
}
