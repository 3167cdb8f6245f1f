// Tensors to and from the bytes of an operator's buffers. Narrow integers take a whole word each.

import { fromHalf, toHalf } from "./half.js";
import { own } from "./objects.js";

/** For each dtype, the typed array that a caller sees, and that of its buffer. */
const ARRAYS = {
  float32: [Float32Array, Float32Array],
  float16: [Float32Array, Uint16Array],
  int32: [Int32Array, Int32Array],
  int16: [Int16Array, Int32Array],
  int8: [Int8Array, Int32Array],
  uint32: [Uint32Array, Uint32Array],
  uint8: [Uint8Array, Uint32Array],
  bool: [Uint8Array, Uint32Array],
  int64: [BigInt64Array, BigInt64Array],
};
const NARROWED_RANGES = { int32: [-(2 ** 31), 2 ** 31 - 1], uint32: [0, 2 ** 32 - 1] };

const countOf = (shape) => shape.reduce((count, size) => count * size, 1);

/** The dtype and shape of what a caller gave. */
export function describeTensor(name, tensor) {
  const { data, buffer, shape } = tensor;
  if (!Array.isArray(shape) || !(buffer || data?.length >= 0)) {
    throw new TypeError(`${name} must be { data, shape }, or a tensor on the device`);
  }
  const kind = data?.[Symbol.toStringTag] ?? "Float32Array";
  const dtype = tensor.dtype ?? kind.replace(/Big|Clamped|Array/g, "").toLowerCase();
  if (!own(ARRAYS, dtype)) {
    throw new TypeError(`${name} cannot be ${dtype}: use ${Object.keys(ARRAYS).join(", ")}`);
  }
  if (data && data.length !== countOf(shape)) {
    throw new TypeError(`${name} has ${data.length} elements, and its shape is [${shape}]`);
  }
  return { dtype, shape };
}

/** `port` is a tensor of a plan. The length is a multiple of 4, and never 0. */
export function toBytes(name, data, { dtype, storage = dtype, packed, narrowing }) {
  const Stored = packed ? Uint8Array : ARRAYS[storage][1];
  let stored = data;
  if (storage === "float16") {
    // A Uint16Array holds the bits already.
    if (!(data instanceof Stored)) stored = Stored.from(data, toHalf);
  } else if (storage !== dtype) {
    stored = Stored.from(data, (value) => narrowed(name, Number(value), storage, narrowing));
  } else if (!(data instanceof Stored)) {
    stored = storage === "int64" ? Stored.from(data, BigInt) : new Stored(data);
  }
  const bytes = new Uint8Array(stored.buffer, stored.byteOffset, stored.byteLength);
  if (bytes.length > 0 && bytes.length % 4 === 0) return bytes;
  const padded = new Uint8Array(bytes.length + 4 - (bytes.length % 4));
  padded.set(bytes);
  return padded;
}

function narrowed(name, value, storage, narrowing) {
  const [least, most] = NARROWED_RANGES[storage];
  const clamped = Math.min(Math.max(value, least), most);
  if (clamped !== value && narrowing !== "saturating") {
    throw new RangeError(`${name} has values outside its storage type, ${storage}`);
  }
  return clamped;
}

export function fromBytes(bytes, { dtype, shape, storage = dtype }) {
  const stored = new ARRAYS[storage][1](bytes, 0, countOf(shape));
  const convert = { float16: fromHalf, int64: BigInt }[dtype];
  return convert ? ARRAYS[dtype][0].from(stored, convert) : new ARRAYS[dtype][0](stored);
}
