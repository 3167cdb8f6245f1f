// Kernels from the generated tables, in which structs and signatures are stored by name.

import { KernelBase } from "./kernel-base.js";
import { mapValues } from "./objects.js";

/** As a manifest entry. */
export function describe(key, digest, facts, signatures, structs) {
  const signature = signatures[facts.signature];
  const cut = key.lastIndexOf("#");
  return {
    ...facts,
    ...signature,
    kernel: key.slice(0, cut),
    entry: key.slice(cut + 1),
    digest,
    structs: mapValues(signature.structs, (id) => structs[id]),
  };
}

/** Its text and its digest come from one module, so neither can be of another build. */
class BundledKernel extends KernelBase {
  _readSource(given = this.source) {
    if (given !== this.source) throw new Error(`Refusing another source for ${this.key}.`);
    return given;
  }
}

export function defineKernel(key, digest, facts, tables, source) {
  const kernel = new BundledKernel(describe(key, digest, facts, tables, tables));
  return Object.assign(kernel, { source });
}
