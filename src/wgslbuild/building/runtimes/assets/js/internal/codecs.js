// Reading and writing one WGSL type in a DataView.
//
// A codec has write(view, offset, value) and read(view, offset). `numbers` is how many scalars
// it holds, if it holds nothing else. `tail` describes the runtime-sized array that it ends in.
// A codec of numbers alone has `Typed`, the typed array for them, and `isDense` if that array's
// bytes are the buffer's.

import { fromHalf, toHalf } from "./half.js";
import { get, listNames } from "./objects.js";

/** A value that does not fit. Each enclosing codec adds its step to `path`. */
export class Misfit extends Error {
  path = "";
}

function within(step, error) {
  if (error instanceof Misfit) error.path = step + error.path;
  return error;
}

function describe(value) {
  if (typeof value === "string") return JSON.stringify(value);
  if (isList(value)) return `a list of ${value.length}`;
  if (typeof value === "bigint") return `${value}n`;
  return typeof value === "object" && value !== null ? "an object" : String(value);
}

function isList(value) {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value);
}

function scalar(size, Typed, wanted, fits, write, read) {
  return {
    size,
    Typed,
    isDense: size === 4,
    numbers: 1,
    read,
    write(view, offset, value) {
      if (typeof value !== "number" || !fits(value)) {
        throw new Misfit(`must be ${wanted}, not ${describe(value)}`);
      }
      write(view, offset, value);
    },
  };
}

const SCALARS = {
  u32: scalar(
    4,
    Uint32Array,
    "a whole number that fits u32",
    (value) => value >>> 0 === value,
    (view, offset, value) => view.setUint32(offset, value, true),
    (view, offset) => view.getUint32(offset, true),
  ),
  i32: scalar(
    4,
    Int32Array,
    "a whole number that fits i32",
    (value) => (value | 0) === value,
    (view, offset, value) => view.setInt32(offset, value, true),
    (view, offset) => view.getInt32(offset, true),
  ),
  f32: scalar(
    4,
    Float32Array,
    "a number",
    () => true,
    (view, offset, value) => view.setFloat32(offset, value, true),
    (view, offset) => view.getFloat32(offset, true),
  ),
  f16: scalar(
    2,
    Float32Array,
    "a number",
    () => true,
    (view, offset, value) => view.setUint16(offset, toHalf(value), true),
    (view, offset) => fromHalf(view.getUint16(offset, true)),
  ),
};

/** A vector, a matrix or an array. A typed array may hold the numbers of its elements flat. */
function sequence(element, length, stride) {
  const runtime = length === "runtime";
  const { Typed } = element;
  const isDense = element.isDense && stride === element.numbers * 4;
  const isFlat = (value) => element.numbers > 1 && ArrayBuffer.isView(value);

  function count(value) {
    const found = isList(value) ? value.length / (isFlat(value) ? element.numbers : 1) : NaN;
    if (runtime ? Number.isInteger(found) : found === length) return found;
    const wanted = isFlat(value)
      ? `${runtime ? `a multiple of ${element.numbers}` : length * element.numbers} numbers`
      : `a list${runtime ? "" : ` of ${length}`}`;
    throw new Misfit(`must be ${wanted}, not ${describe(value)}`);
  }

  return {
    Typed,
    isDense,
    numbers: runtime ? undefined : element.numbers * length,
    tail: runtime ? { offset: 0, stride, count } : undefined,
    write(view, offset, value) {
      const items = count(value);
      if (isDense && value instanceof Typed) {
        new Typed(view.buffer, offset, value.length).set(value);
        return;
      }
      const width = isFlat(value) ? element.numbers : 0;
      let i = 0;
      try {
        for (; i < items; i++) {
          const item = width ? value.subarray(i * width, (i + 1) * width) : value[i];
          element.write(view, offset + i * stride, item);
        }
      } catch (error) {
        throw within(`[${i}]`, error);
      }
    },
    read(view, offset) {
      const items = runtime ? Math.floor((view.byteLength - offset) / stride) : length;
      return Array.from({ length: items }, (_, i) => element.read(view, offset + i * stride));
    },
  };
}

function record(members) {
  const names = members.map((member) => member.name);
  const known = new Set(names);

  function checkFields(value) {
    if (typeof value !== "object" || value === null || isList(value)) {
      throw new Misfit(`must be an object, not ${describe(value)}`);
    }
    const stray = Object.keys(value).find((name) => !known.has(name));
    if (stray !== undefined) {
      throw new Misfit(`has no field "${stray}"; its fields are ${listNames(names)}`);
    }
  }

  /** Runs `use` on a member's value. Only padding, named with a leading _, may be left out. */
  function withField(value, name, use) {
    const field = get(value, name);
    try {
      if (field !== undefined) return use(field);
      if (name.startsWith("_")) return 0;
      throw new Misfit("is missing");
    } catch (error) {
      throw within(`.${name}`, error);
    }
  }

  const last = members.at(-1);
  return {
    tail: last.codec.tail && {
      offset: last.offset,
      stride: last.codec.tail.stride,
      count(value) {
        checkFields(value);
        return withField(value, last.name, last.codec.tail.count);
      },
    },
    write(view, base, value) {
      checkFields(value);
      for (const { name, offset, codec } of members) {
        withField(value, name, (field) => codec.write(view, base + offset, field));
      }
    },
    read: (view, base) =>
      Object.fromEntries(
        members.map(({ name, offset, codec }) => [name, codec.read(view, base + offset)]),
      ),
  };
}

export function known(fact) {
  if (fact == null) throw new Misfit("has a layout that the build could not work out");
  return fact;
}

/** The codec of a shape, as the manifest describes shapes. */
export function codecOf(shape, structs) {
  if (typeof known(shape) === "string") return known(SCALARS[shape]);
  if (shape.kind === "struct") {
    return record(
      structs[shape.name].members.map((member) => ({
        name: member.name,
        offset: known(member.offset),
        codec: codecOf(member.shape, structs),
      })),
    );
  }
  if (shape.kind === "array") {
    return sequence(codecOf(shape.element, structs), known(shape.length), known(shape.stride));
  }
  const component = known(SCALARS[shape.scalar]);
  if (shape.kind === "vector") return sequence(component, shape.length, component.size);
  return sequence(sequence(component, shape.rows, component.size), shape.columns, shape.stride);
}
