// Reading and writing one WGSL type in a DataView, by the rule of the Python runtime's _codecs.py.
//
// A codec has write(view, offset, value, warn) and read(view, offset). `size` leaves out the
// runtime-sized array that it ends in, which `tail` describes. A codec of numbers alone has
// `Typed`, the typed array for them, their `shape`, how many `numbers` that makes, `isPadded` if
// there are gaps between them, and `isDense` if that array's bytes are the buffer's.

import { bytesOf, flatten, isList, isNarrow, shapeOf } from "./forms.js";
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

function scalar(size, Typed, wanted, fits, write, read) {
  return {
    size,
    Typed,
    isDense: size === 4,
    shape: [],
    numbers: 1,
    fits,
    read,
    write(view, offset, value, warn) {
      const number = typeof value === "boolean" || typeof value === "bigint" ? Number(value) : value;
      if (typeof number !== "number" || !fits(number, warn)) {
        throw new Misfit(`must be ${wanted}, not ${describe(value)}`);
      }
      write(view, offset, number);
    },
  };
}

/** Any number fits a float, but one from `limit` up is rounded to infinity. */
function floatUnder(limit, type) {
  return (value, warn) => {
    if (Math.abs(value) >= limit && Number.isFinite(value)) {
      warn("overflow", `holds ${value}, which is too large for ${type}, so it becomes infinity`);
    }
    return true;
  };
}

export const SCALARS = {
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
    floatUnder(2 ** 128 - 2 ** 103, "f32"),
    (view, offset, value) => view.setFloat32(offset, value, true),
    (view, offset) => view.getFloat32(offset, true),
  ),
  f16: scalar(
    2,
    Float32Array,
    "a number",
    floatUnder(65520, "f16"),
    (view, offset, value) => view.setUint16(offset, toHalf(value), true),
    (view, offset) => fromHalf(view.getUint16(offset, true)),
  ),
};

/** A vector, a matrix or an array. The numbers of its elements may come in one flat list. */
function sequence(element, length, stride) {
  const runtime = length === "runtime";
  const { Typed } = element;
  const isDense = element.isDense && stride === element.numbers * 4;
  const isFlat = (value) => element.shape?.length > 0 && isList(value) && !isList(value[0]);
  const withoutPadding = (item) =>
    stride > element.size && item?.length === 4 ? item.slice(0, 3) : item;

  function count(value) {
    const found = isList(value) ? value.length / (isFlat(value) ? element.numbers : 1) : NaN;
    if (runtime ? Number.isInteger(found) : found === length) return found;
    const wanted = isFlat(value)
      ? `${runtime ? `a multiple of ${element.numbers}` : length * element.numbers} numbers`
      : `a list${runtime ? "" : ` of ${length}`}`;
    throw new Misfit(`must be ${wanted}, not ${describe(value)}`);
  }

  return {
    size: runtime ? 0 : length * stride,
    Typed,
    isDense,
    isPadded: element.isPadded || stride > element.size,
    shape: element.shape && [length, ...element.shape],
    numbers: runtime ? undefined : element.numbers * length,
    tail: runtime ? { offset: 0, stride, end: (value) => count(value) * stride } : undefined,
    write(view, offset, value, warn) {
      const items = count(value);
      if (isDense && value instanceof Typed) {
        new Typed(view.buffer, offset, value.length).set(value);
        return;
      }
      const width = isFlat(value) ? element.numbers : 0;
      let i = 0;
      try {
        for (; i < items; i++) {
          const item = width ? value.slice(i * width, (i + 1) * width) : withoutPadding(value[i]);
          element.write(view, offset + i * stride, item, warn);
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

function record(members, size) {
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
    size: last.codec.tail ? last.offset : size,
    tail: last.codec.tail && {
      offset: last.offset,
      stride: last.codec.tail.stride,
      end(value) {
        checkFields(value);
        return last.offset + withField(value, last.name, last.codec.sizeOf);
      },
    },
    write(view, base, value, warn) {
      checkFields(value);
      for (const { name, offset, codec } of members) {
        withField(value, name, (field) => codec.write(view, base + offset, field, warn));
      }
    },
    read: (view, base) =>
      Object.fromEntries(
        members.map(({ name, offset, codec }) => [name, codec.read(view, base + offset)]),
      ),
  };
}

/** Lets a codec take bytes, up to `room` of them, and numbers however they are nested. */
function inAnyForm(codec, room) {
  const isPlain = codec.Typed && !codec.isPadded;
  const row = codec.shape?.slice(1).reduce((a, b) => a * b, 1);
  const takes = (count) => (codec.tail ? count % row === 0 : count === codec.numbers);

  // An array of structs has many scalars and vectors, and this is far quicker than `convert`.
  const depth = codec.shape?.length;
  const isUsual = (value) =>
    depth === 0
      ? typeof value === "number"
      : depth === 1 && Array.isArray(value) && typeof value[0] === "number";

  function convert(value, warn) {
    if (!isPlain || bytesOf(value)) return value;
    const [shape, innermost] = shapeOf(value);
    const isPacked = codec.Typed === Uint32Array && isNarrow(innermost);
    const isShaped = `${shape.slice(1)}` === `${codec.shape.slice(1)}`;
    if (!isPacked && isShaped && shape.length === codec.shape.length) return value;
    const flat = flatten(value, shape, isPacked ? innermost.constructor : Array);
    if (isPacked && flat) {
      if (!takes(flat.length) || !flat.every((number) => SCALARS.u32.fits(number))) {
        return new DataView(flat.buffer, flat.byteOffset, flat.byteLength);
      }
      // The runtime was released doing this, so it stays.
      warn?.(
        "widened",
        `is given a ${flat.constructor.name}: here each number fills a u32, but a test case ` +
          "copies its bytes. Pass new DataView(a.buffer, a.byteOffset, a.byteLength) for the " +
          "bytes, or Uint32Array.from(a) for one number in each u32",
      );
    }
    if (!flat || !takes(flat.length)) return value;
    return codec.shape.length === 0 ? flat[0] : flat;
  }

  return {
    ...codec,
    sizeOf(value) {
      const converted = convert(value);
      return bytesOf(converted)?.length ?? codec.tail?.end(converted) ?? codec.size;
    },
    write(view, offset, value, warn) {
      if (isUsual(value)) return codec.write(view, offset, value, warn);
      const converted = convert(value, warn);
      const bytes = bytesOf(converted);
      if (!bytes) return codec.write(view, offset, converted, warn);
      if (bytes.length < codec.size || bytes.length > room) {
        const wanted = bytes.length > room ? `at most ${room}` : `at least ${codec.size}`;
        throw new Misfit(`takes ${wanted} bytes, not ${bytes.length}`);
      }
      new Uint8Array(view.buffer, offset).set(bytes);
    },
  };
}

export function known(fact) {
  if (fact == null) throw new Misfit("has a layout that the build could not work out");
  return fact;
}

/** The codec of a shape, as the manifest describes shapes, in a place of `room` bytes. */
export function codecOf(shape, structs, room) {
  return inAnyForm(exactCodecOf(shape, structs), room);
}

function exactCodecOf(shape, structs) {
  if (typeof known(shape) === "string") return known(SCALARS[shape]);
  if (shape.kind === "struct") {
    const { members, size } = structs[shape.name];
    const codecs = members.map(({ name, offset, shape }, index) => {
      const end = shape?.length === "runtime" ? Infinity : (members[index + 1]?.offset ?? size);
      return { name, offset: known(offset), codec: codecOf(shape, structs, end - offset) };
    });
    return record(codecs, size);
  }
  if (shape.kind === "array") {
    const [element, stride] = [exactCodecOf(shape.element, structs), known(shape.stride)];
    const item = element.Typed ? element : inAnyForm(element, stride);
    return sequence(item, known(shape.length), stride);
  }
  const component = known(SCALARS[shape.scalar]);
  if (shape.kind === "vector") return sequence(component, shape.length, component.size);
  return sequence(sequence(component, shape.rows, component.size), shape.columns, shape.stride);
}
