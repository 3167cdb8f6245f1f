// The searchable list of kernels. Only the rows in view exist as elements.

const ROW_HEIGHT = 30;
const SPARE_ROWS = 8;
const TAIL_LENGTH = 12;
const FILTERS = { All: null, Errors: "error", Warnings: "warning" };

const list = { project: null, tone: null, sorted: [], items: [], matches: [] };
const stem = (name) => name.replace(/\.wgsl$/i, "");
const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

function listProject(project) {
  const heading = (row) => row.group ?? stem(row.name);
  // The sort is stable, so a template's variants keep the order of their matrix.
  const sorted = [...project.kernels].sort((a, b) =>
    a.group && a.group === b.group ? 0 : naturalOrder(heading(a), heading(b)),
  );
  Object.assign(list, { project, sorted });
  filterList();
}

function searchFor(query) {
  byId("search").value = query;
  list.tone = null;
  filterList();
  byId("list").scrollTop = 0;
}

function searchable(row) {
  const { profiles } = list.project;
  row.words ??= [
    row.name,
    row.file,
    row.group,
    ...row.entries,
    ...row.variants,
    ...Object.entries(row.params).map(([name, value]) => `${name}=${value} `),
    ...row.findings.flatMap((each) => [each.code, each.message]),
    ...profiles.filter((_, nth) => row.fits[nth] === false).map((each) => `unfit:${each.name}`),
  ]
    .join("\n")
    .toLowerCase();
  return row.words;
}

function filterList() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  // `wg=64` is not to find `wg=640`.
  const terms = words.map((word) => (/^\w+=./.test(word) ? `${word} ` : word));
  const found = list.sorted.filter((row) => terms.every((term) => searchable(row).includes(term)));
  const having = (tone) => found.filter((row) => tone === null || row.tone === tone);
  list.matches = having(list.tone);
  list.items = [];
  let heading;
  for (const row of list.matches) {
    if (row.group && row.group !== heading?.group)
      list.items.push((heading = { group: row.group, count: 0 }));
    if (row.group) heading.count += 1;
    list.items.push({ row });
  }
  const buttons = Object.entries(FILTERS).map(([label, tone]) => {
    const onclick = () => ((list.tone = tone), filterList());
    const count = h("span.quiet", numeral(having(tone).length));
    return h("button.choice", { "aria-pressed": tone === list.tone, onclick }, label, count);
  });
  const focused = [...byId("filters").children].indexOf(document.activeElement);
  fill(byId("filters"), buttons);
  buttons[focused]?.focus();
  byId("rows").style.height = `${list.items.length * ROW_HEIGHT}px`;
  drawList();
}

function drawList() {
  const { scrollTop, clientHeight } = byId("list");
  const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const count = Math.ceil(clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
  const { kernel } = chosenInAddress();
  const rows = list.items
    .slice(first, first + count)
    .map(({ row, group, count: variants }, nth) => {
      const style = { top: `${(first + nth) * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` };
      if (!row)
        return h(
          ".row.heading",
          { style },
          h("span", group),
          h("small", plural(variants, "variant")),
        );
      const attributes = {
        style,
        href: linkTo(row.name),
        title: row.name,
        "aria-current": row.name === kernel,
      };
      const mark = h(
        `b.mark.${row.tone}`,
        { role: "img", "aria-label": row.tone },
        MARKS[row.tone],
      );
      const entries =
        row.entries.length > 1 && h("small", plural(row.entries.length, "entry", "entries"));
      return h(`a.row.${row.group ? "variant" : ""}`, attributes, mark, rowLabel(row), entries);
    });
  fill(byId("rows"), rows, list.items.length === 0 && h("p.quiet.empty", "No kernel matches."));
}

/** Long names mostly differ at the end, so it is the middle that gives way. */
function rowLabel({ name, group }) {
  const characters = [...stem(name.startsWith(`${group}/`) ? name.slice(group.length + 1) : name)];
  const tail = characters.splice(-TAIL_LENGTH).join("");
  return h("span", h("span", characters.join("")), h("span.tail", tail));
}

function revealInList(kernel) {
  const box = byId("list");
  const at = list.items.findIndex((each) => each.row && each.row.name === kernel);
  const top = at * ROW_HEIGHT;
  if (at >= 0 && (top < box.scrollTop || top + ROW_HEIGHT > box.scrollTop + box.clientHeight)) {
    box.scrollTop = top - box.clientHeight / 2;
  }
  drawList();
}

function stepInList(by) {
  const { kernel } = chosenInAddress();
  const at = list.matches.findIndex((row) => row.name === kernel);
  const next = list.matches[at < 0 ? 0 : at + by];
  if (next) location.hash = linkTo(next.name);
}

function listenToList() {
  const search = byId("search");
  search.oninput = () => ((byId("list").scrollTop = 0), filterList());
  byId("list").onscroll = drawList;
  new ResizeObserver(drawList).observe(byId("list"));
  document.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const isSearching = event.target === search;
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (event.key === "/" && !isSearching) (search.select(), search.focus());
    else if (step !== undefined && isSearching) stepInList(step);
    else return;
    event.preventDefault();
  };
}
