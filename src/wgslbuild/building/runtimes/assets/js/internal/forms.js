// The forms that a value may come in: bytes, and lists of numbers, flat or nested.

export function isList(value) {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value);
}

/** Of 8-bit or 16-bit numbers. */
export const isNarrow = (list) => list?.BYTES_PER_ELEMENT < 4;

/** Of a DataView or an ArrayBuffer, from any realm. A typed array holds numbers, not bytes. */
export function bytesOf(value) {
  if (typeof value !== "object" || isList(value)) return undefined;
  if (ArrayBuffer.isView(value)) {
    return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  }
  return value?.[Symbol.toStringTag]?.endsWith("ArrayBuffer") ? new Uint8Array(value) : undefined;
}

/** The length at each depth, going by the first items, and the innermost of those lists. */
export function shapeOf(value) {
  const shape = [];
  let innermost;
  for (let item = value; isList(item); item = item[0]) {
    shape.push(item.length);
    innermost = item;
  }
  return [shape, innermost];
}

/** All the numbers in one `List`, or nothing if the lists are of unequal lengths or kinds. */
export function flatten(value, shape, List) {
  if (shape.length <= 1) return isList(value) ? value : [value];
  let rows = [value];
  for (const [depth, length] of shape.entries()) {
    if (depth > 0) rows = rows.flatMap((row) => row);
    if (!rows.every((row) => isList(row) && row.length === length)) return undefined;
  }
  if (List !== Array && !rows.every((row) => row instanceof List)) return undefined;
  return List.from(rows.flatMap((row) => Array.from(row)));
}
