// Turns plain values into the bytes that a shader reads, and back.

import { codecOf, known, Misfit } from "./internal/codecs.js";

// WebGPU writes and copies buffers in multiples of four bytes.
const wholeWords = (size) => Math.ceil(size / 4) * 4;

export class Packer {
  #shape;
  #structs;
  #codec;
  #warned = new Set();

  constructor(name, shape, size, structs) {
    this.name = name;
    this.size = size;
    const members = shape?.kind === "struct" ? structs[shape.name].members : [];
    this.offsets = Object.fromEntries(members.map((member) => [member.name, member.offset]));
    this.#shape = shape;
    this.#structs = structs;
  }

  byteLength(count = 1) {
    return this.#using(({ tail }) => {
      const end = tail ? tail.offset + count * tail.stride : 0;
      return wholeWords(Math.max(known(this.size), end));
    });
  }

  pack(value) {
    return this._pack(value).bytes;
  }

  /** The bytes, and how many of them the value takes. */
  _pack(value) {
    return this.#using((codec) => {
      const size = codec.sizeOf(value);
      const bytes = new ArrayBuffer(wholeWords(Math.max(known(this.size), size)));
      codec.write(new DataView(bytes), 0, value, (kind, problem) => {
        if (!this.#warned.has(kind)) console.warn(`${this.name} ${problem}`);
        this.#warned.add(kind);
      });
      return { bytes, size };
    });
  }

  /** A buffer is a whole number of words and never empty, so it may hold more than `size` bytes. */
  _unpackFirst(bytes, size) {
    const result = this.unpackTyped(bytes);
    const { tail } = this.#codec;
    if (!tail || result.length === undefined) return result;
    const perElement = result.length / Math.floor(bytes.byteLength / tail.stride);
    const length = Math.ceil(size / tail.stride) * perElement;
    return length < result.length ? result.slice(0, length) : result;
  }

  unpack(bytes) {
    return this.#using((codec) => {
      const view = ArrayBuffer.isView(bytes)
        ? new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength)
        : new DataView(bytes);
      if (view.byteLength < this.size) {
        throw new Misfit(`takes at least ${this.size} bytes, not ${view.byteLength}`);
      }
      return codec.read(view, 0);
    });
  }

  unpackTyped(bytes) {
    const { Typed, isDense, numbers, tail } = this.#using((codec) => codec);
    if (!Typed || typeof this.#shape === "string") return this.unpack(bytes);
    if (!isDense || bytes.byteLength < this.size) {
      return Typed.from(this.unpack(bytes).flat(Infinity));
    }
    const length = numbers * 4 || bytes.byteLength - (bytes.byteLength % tail.stride);
    const copy = new Uint8Array(bytes.buffer ?? bytes, bytes.byteOffset, length).slice();
    return new Typed(copy.buffer);
  }

  #using(work) {
    try {
      return work((this.#codec ??= codecOf(this.#shape, this.#structs, Infinity)));
    } catch (error) {
      if (!(error instanceof Misfit)) throw error;
      throw new TypeError(`${this.name}${error.path} ${error.message}`);
    }
  }
}
