// A struct's bytes as a picture: 16 to a row, as the alignment rules see them.

const ROW_BYTES = 16;
const MOST_ROWS = 6;
const HUES = 6;
const LETTER_PIXELS = 7;
const CELL_MARGIN_PIXELS = 16;
const CARD_MARGIN_PIXELS = 70;
const NARROWEST_CARD_PIXELS = 440;
const FILLER = /^_?pad(ding)?_?\d*$/;

/** The bytes of a value that hold data, as [start, end], up to about `limit`. */
function dataRuns(shape, structs, limit) {
  const scalarBytes = (name) => (name === "f16" ? 2 : 4);
  const shifted = (runs, by) => runs.map(([start, end]) => [start + by, end + by]);
  const repeated = (runs, count, stride) => {
    const times = Math.min(count, Math.ceil(limit / stride));
    return Array.from({ length: times }, (_, nth) => shifted(runs, nth * stride)).flat();
  };
  if (typeof shape === "string") return [[0, scalarBytes(shape)]];
  if (shape?.kind === "vector") return [[0, shape.length * scalarBytes(shape.scalar)]];
  if (shape?.kind === "matrix") {
    return repeated([[0, shape.rows * scalarBytes(shape.scalar)]], shape.columns, shape.stride);
  }
  if (shape?.kind === "array") {
    const count = shape.length === "runtime" ? 1 : shape.length;
    return repeated(dataRuns(shape.element, structs, limit), count, shape.stride);
  }
  return structs[shape.name].members
    .filter((each) => each.offset < limit)
    .flatMap((each) => shifted(dataRuns(each.shape, structs, limit - each.offset), each.offset));
}

function dataBytes(shape, structs) {
  if (shape.kind === "array") {
    return (shape.length === "runtime" ? 1 : shape.length) * dataBytes(shape.element, structs);
  }
  const sizes =
    shape.kind === "struct"
      ? structs[shape.name].members.map((each) => dataBytes(each.shape, structs))
      : dataRuns(shape, structs, Infinity).map(([start, end]) => end - start);
  return sizes.reduce((sum, size) => sum + size, 0);
}

/** The struct from end to end: runs of a member's data, padding, and stretches that are left out. */
function stretches(struct, structs) {
  const all = [];
  let end = 0;
  const add = (stretch) => {
    if (stretch.start > end) all.push({ start: end, end: stretch.start });
    const last = all.at(-1);
    if (stretch.member && last?.member === stretch.member && !stretch.skips) last.end = stretch.end;
    else if (stretch.end > stretch.start) all.push(stretch);
    end = stretch.end;
  };
  for (const [nth, member] of struct.members.entries()) {
    const { offset, size } = member;
    const isLong = size > MOST_ROWS * ROW_BYTES;
    const shown = isLong ? 2 * ROW_BYTES - (offset % ROW_BYTES) : size;
    for (const [start, stop] of dataRuns(member.shape, structs, shown)) {
      if (start < shown)
        add({ member, nth, start: offset + start, end: offset + Math.min(stop, shown) });
    }
    if (isLong) add({ member, nth, start: offset + shown, end: offset + size, skips: true });
  }
  add({ start: struct.size, end: struct.size });
  return all;
}

function structPicture(struct, structs) {
  const rows = new Map();
  const named = new Set();
  const place = (row, from, to, cell) => {
    if (!rows.has(row)) rows.set(row, h(".bytes", h("span.offset", numeral(row))));
    cell.style.gridColumn = `${from - row + 2} / ${to - row + 2}`;
    rows.get(row).append(cell);
  };
  for (const { member, nth, start, end, skips } of stretches(struct, structs)) {
    const title = member
      ? `${member.name}: ${member.type}, ${plural(member.size, "byte")} at ${member.offset}`
      : `${plural(end - start, "byte")} of padding at ${start}`;
    const look = FILLER.test(member?.name) ? "filler" : `hue${nth % HUES}`;
    const kind = member ? `field.${look}` : "padding";
    for (let from = start; from < end;) {
      const row = from - (from % ROW_BYTES);
      const to = Math.min(end, row + ROW_BYTES);
      const wholeRows = from === row ? end - (end % ROW_BYTES) - from : 0;
      if ((skips || !member) && wholeRows > ROW_BYTES) {
        place(row, from, to, h(`.${kind}.skipped`, { title }, `⋮ ${plural(wholeRows, "byte")}`));
        from += wholeRows;
        continue;
      }
      const runtime = member?.shape.length === "runtime" && " …";
      const label = member &&
        !named.has(member) && [h("b", member.name), h("span", member.type, runtime)];
      named.add(member);
      place(row, from, to, h(`.${kind}`, { title }, member ? label : h("span", String(to - from))));
      from = to;
    }
  }
  const ticks = [0, 4, 8, 12].map((at) =>
    h("span", { style: { gridColumn: `${at + 2} / span 4` } }, `+${at}`),
  );
  return h(".picture", h(".bytes.ruler", ticks), [...rows.values()]);
}

/** The width of a card in which every member's name fits on one line. */
function widthForNames({ members }) {
  const perByte = members.map(({ name, offset, size }) => {
    const bytes = Math.min(size, ROW_BYTES - (offset % ROW_BYTES));
    return (name.length * LETTER_PIXELS + CELL_MARGIN_PIXELS) / bytes;
  });
  return Math.max(NARROWEST_CARD_PIXELS, CARD_MARGIN_PIXELS + ROW_BYTES * Math.max(...perByte));
}

function structCard(name, structs) {
  const struct = structs[name];
  const title = h("code", h("b", name));
  if (struct.size == null || struct.members.some((each) => each.shape == null)) {
    return h(".card", h("header", title, h("span.quiet", "layout unknown")));
  }
  const padding = struct.size - dataBytes({ kind: "struct", name }, structs);
  const facts = [
    plural(struct.size, "byte"),
    `align ${struct.align}`,
    padding > 0 ? `${plural(padding, "byte")} of padding` : "no gaps",
  ];
  return h(
    ".card",
    { style: { flexBasis: `${widthForNames(struct)}px` } },
    h("header", title, h("span.quiet", facts.join(" · "))),
    structPicture(struct, structs),
  );
}
