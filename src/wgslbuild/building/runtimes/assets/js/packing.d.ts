/** Any typed array of numbers. */
export type NumberArray = ArrayBufferView & ArrayLike<number>;

type Numbers = number | readonly Numbers[];

/** Copied as they are. */
export type Bytes = DataView | (ArrayBuffer & { length?: never });

/** What `pack` takes for a `T`. A typed array may hold a vector, matrix or array of them, flat. */
export type Input<T> = unknown extends T
  ? T
  : T extends number
    ? number | Bytes
    : { readonly [K in keyof T]: Input<T[K]> } | Bytes | (T extends Numbers ? NumberArray : never);

/** What `unpackTyped` gives for a `T`. f16 comes as a `Float32Array`. */
export type Typed<T> = T extends readonly Numbers[] ? Float32Array | Int32Array | Uint32Array : T;

export class Packer<T> {
  protected constructor();
  readonly name: string;
  /** In bytes. A runtime-sized array counts as one element. */
  readonly size: number;
  /** Each member's offset in bytes, if `T` is a struct. */
  readonly offsets: T extends Numbers | readonly unknown[]
    ? {}
    : { readonly [K in keyof T]-?: number };
  /** The size of a buffer whose runtime-sized array has `count` elements: a multiple of 4. */
  byteLength(count?: number): number;
  /** Throws a `TypeError` that names the field, if one is missing, unknown or out of range. */
  pack(value: Input<T>): ArrayBuffer;
  unpack(bytes: ArrayBufferLike | ArrayBufferView): T;
  /** Like `unpack`, but a vector, matrix or array of numbers comes as one flat typed array. */
  unpackTyped(bytes: ArrayBufferLike | ArrayBufferView): Typed<T>;
}
