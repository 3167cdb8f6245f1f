// WGSL and templates, coloured, with line numbers and the faulty lines marked.

const MOST_LINES = 5000;
const TOKENS = {
  jinja: /\{\{[^]*?\}\}|\{%[^]*?%\}/,
  comment: /\/\/.*|\/\*[^]*?\*\/|\{#[^]*?#\}/,
  attribute: /@\w+/,
  keyword:
    /\b(?:alias|break|case|const|const_assert|continue|continuing|default|diagnostic|discard|else|enable|false|fn|for|if|let|loop|override|requires|return|struct|switch|true|var|while)\b/,
  type: /\b(?:[iuf]32|f16|bool|vec[234][iufh]?|mat[234]x[234][fh]?|array|atomic|ptr|sampler\w*|texture_\w+)\b/,
  number: /\b(?:0x[\da-fA-F]+|\d+\.?\d*(?:[eE][-+]?\d+)?)[iufh]?/,
};

function colouredLines(text, isTemplate) {
  const kinds = Object.keys(TOKENS).filter((kind) => isTemplate || kind !== "jinja");
  const pattern = new RegExp(kinds.map((kind) => `(${TOKENS[kind].source})`).join("|"), "g");
  const lines = [[]];
  const add = (piece, kind) => {
    for (const [nth, part] of piece.split("\n").entries()) {
      if (nth > 0) lines.push([]);
      if (part) lines.at(-1).push(kind ? h(`span.${kind}`, part) : part);
    }
  };
  let end = 0;
  for (const match of text.matchAll(pattern)) {
    add(text.slice(end, match.index));
    add(match[0], kinds[match.slice(1).findIndex(Boolean)]);
    end = match.index + match[0].length;
  }
  add(text.slice(end));
  return lines;
}

/** `marks` maps a line's number to its worst finding. */
function codeBlock(id, text, marks, isTemplate) {
  const all = text.replace(/\n$/, "").split("\n");
  const lines = colouredLines(all.slice(0, MOST_LINES).join("\n"), isTemplate).map((parts, at) => {
    const found = marks.get(at + 1);
    const attributes = { "data-line": at + 1, title: found?.message };
    return h(`.line.${found?.severity ?? ""}`, attributes, parts, "\n");
  });
  const rest = all.length > MOST_LINES && h(".line.comment", `… of ${plural(all.length, "line")}`);
  return h("pre.code", { "data-scroll": id, tabindex: 0 }, lines, rest);
}

function marksBy(findings, lineOf) {
  const faults = findings.filter((each) => each.severity !== "note");
  return new Map(faults.reverse().map((each) => [lineOf(each), each]));
}

function sourceView(row, { source, templates }) {
  const inFile = (file) => marksBy(row.findings, (each) => each.file === file && each.line);
  const pane = (title, block) => h(".card.pane", h("header", title), block);
  if (templates.length === 0) {
    if (source === null) return h("p.card.empty.quiet", "The file could not be read.");
    return pane(h("code", row.file), codeBlock("source", source, inFile(row.file), false));
  }
  // A finding's line is the template's. In the rendered text, its excerpt shows where it is.
  const lines = source?.split("\n") ?? [];
  const rendered = marksBy(row.findings, ({ excerpt }) => {
    const at = excerpt ? lines.indexOf(excerpt) : -1;
    return at === lines.lastIndexOf(excerpt) && at + 1;
  });
  const left = h(".card.pane");
  const place = currentPlace();
  const show = (template) => {
    const tabs = templates.map((other) => {
      const onclick = () => (saveBlocks(left), show(other), restoreBlocks(left));
      return h("button.tab", { "aria-pressed": other === template, onclick }, other.file);
    });
    const block = codeBlock(template.file, template.text, inFile(template.file), true);
    refill(left, h("header", tabs), block);
    place.template = template.file;
  };
  // The reader's choice of file holds until a new error turns up.
  const [worst] = row.findings;
  const fault = worst?.severity === "error" ? `${worst.file}:${worst.line}` : null;
  const wanted = (fault && fault !== place.fault) || !place.template ? worst?.file : place.template;
  place.fault = fault;
  show(templates.find(({ file }) => file === wanted) ?? templates[0]);
  if (source === null) return left;
  const title = [h("code", row.name), h("span.quiet", "rendered")];
  return h(".panes", left, pane(title, codeBlock("source", source, rendered, false)));
}
