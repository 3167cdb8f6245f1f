// How many threads or workgroups a kernel's `grid` asks for. _grid.py, in the Python runtime,
// describes the terms.

import { SCALARS } from "./codecs.js";
import { pipelineConstants } from "./constants.js";
import { own } from "./objects.js";

const OPERATIONS = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => (b ? a / b : NaN),
  "%": (a, b) => a % b,
  ceil: Math.ceil,
  floor: Math.floor,
  min: Math.min,
  max: Math.max,
};

/** `inputs` maps each binding's name to its `size`, and its `bytes` if those are on the host. */
export function gridOf(kernel, inputs, constants) {
  const fail = (problem) => {
    throw new TypeError(`${kernel.key}: its grid ${problem}`);
  };
  const input = (name) => inputs.get(name) ?? fail(`needs a value for "${name}"`);
  const leaves = {
    // Bytes that end in the middle of a word fill it.
    len: (_, name, offset, stride) =>
      Math.floor(Math.max(0, input(name).size - offset + Math.min(stride, 4) - 1) / stride),
    read(text, name, offset, type) {
      const { bytes, size } = input(name);
      if (!bytes) fail(`reads ${text}, so give "${name}" as a value`);
      if (offset + SCALARS[type].size > size) fail(`reads ${text}, and "${name}" is too short`);
      return SCALARS[type].read(new DataView(bytes), offset);
    },
    override: (text, key, fallback) =>
      own(pipelineConstants(kernel, constants), key) ??
      Number(fallback ?? fail(`needs a value for the override ${text}`)),
  };
  const value = (term) => {
    if (!Array.isArray(term)) return term;
    const [kind, ...rest] = term;
    return leaves[kind]?.(...rest) ?? OPERATIONS[kind](...rest.map(value));
  };

  const [[unit, terms]] = Object.entries(kernel.grid);
  const counts = terms.map(value);
  if (!counts.every((count) => Number.isInteger(count) && count >= 0)) {
    fail(`comes to ${counts.join(", ")}, and must be whole numbers from 0 up`);
  }
  return { [unit]: counts };
}
