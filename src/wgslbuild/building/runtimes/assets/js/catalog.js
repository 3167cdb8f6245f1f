// This build's kernels, by key.

import { DESCRIPTIONS } from "./descriptions.js";
import { KERNEL_REF_CONTENT_DIGESTS } from "./digests.js";
import { describe } from "./internal/define.js";
import { own } from "./internal/objects.js";
import { Kernel } from "./kernel.js";

const kernels = new Map();

export function getKernelKeys() {
  return Object.keys(DESCRIPTIONS.kernels);
}

export function getKernel(key) {
  if (!kernels.has(key)) {
    const facts = own(DESCRIPTIONS.kernels, key);
    if (facts === undefined) {
      throw new Error(`This build has no kernel "${key}". A key is "<file>#<entry point>".`);
    }
    const { signatures, structs } = DESCRIPTIONS;
    const digest = KERNEL_REF_CONTENT_DIGESTS[key];
    kernels.set(key, new Kernel(describe(key, digest, facts, signatures, structs)));
  }
  return kernels.get(key);
}
