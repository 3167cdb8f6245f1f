// A kernel whose WGSL is kept elsewhere, and checked against its digest when it is read.

import { KernelBase } from "./internal/kernel-base.js";
import { findSource, verified } from "./source.js";

export class Kernel extends KernelBase {
  /** Also true of the exports of kernels.js, which leave out the code for fetching and hashing. */
  static [Symbol.hasInstance](value) {
    const { prototype } = this === Kernel ? KernelBase : this;
    return prototype.isPrototypeOf(value);
  }

  _readSource(given) {
    return given === undefined ? findSource(this) : verified(this, given, "the given source");
  }
}
