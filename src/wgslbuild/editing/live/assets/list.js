// The searchable list of kernels. Only the rows in view exist as elements, so the list is one stop
// for the Tab key, and the arrow keys move within it.

const ROW_HEIGHT = 30;
const ROW_HEIGHT_WITH_REASON = 48;
const SPARE_ROWS = 8;
const TAIL_LENGTH = 12;
const FILTERS = { All: null, Errors: "error", Warnings: "warning" };

const list = {
  project: null,
  tone: null,
  sorted: [],
  items: [],
  matches: [],
  /** The numbers of the profiles that the query names after `unfit:`. */
  unfit: [],
  rowHeight: ROW_HEIGHT,
  /** Whether the arrow keys have chosen a kernel since the query changed. */
  hasStepped: false,
};
const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;
const itemOf = (kernel) => list.items.findIndex(({ row }) => row && row.name === kernel);

function listProject(project) {
  const heading = (row) => row.group ?? stem(row.name);
  // The sort is stable, so a template's variants keep the order of their matrix.
  const sorted = [...project.kernels].sort((a, b) =>
    a.group && a.group === b.group ? 0 : naturalOrder(heading(a), heading(b)),
  );
  const box = byId("list");
  const { scrollTop } = box;
  const first = Math.floor(scrollTop / list.rowHeight);
  const before = list.items.findIndex(({ row }, at) => row && at >= first);
  const kernel = list.items[before]?.row.name;
  Object.assign(list, { project, sorted });
  filterList();
  // The kernel at the top stays there, whatever came or went above it.
  const after = itemOf(kernel);
  if (scrollTop > 0 && after >= 0) box.scrollTop = scrollTop + (after - before) * list.rowHeight;
  drawList();
}

function searchFor(query) {
  byId("search").value = query;
  list.tone = null;
  onQuery();
}

function onQuery() {
  list.hasStepped = false;
  byId("list").scrollTop = 0;
  filterList();
}

function filterList() {
  const { project } = list;
  const query = byId("search").value;
  const matches = matching(list.sorted, query, project);
  const having = (tone) => matches.filter((row) => tone === null || row.tone === tone);
  list.matches = having(list.tone);
  list.unfit = [...project.profiles.keys()].filter((nth) =>
    wordsOf(query).includes(unfitTag(project.profiles[nth]).toLowerCase()),
  );
  list.rowHeight = list.unfit.length > 0 ? ROW_HEIGHT_WITH_REASON : ROW_HEIGHT;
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
  refill(byId("filters"), buttons);
  byId("rows").style.height = `${list.items.length * list.rowHeight}px`;
  drawList();
}

function drawList() {
  const box = byId("list");
  const { rowHeight } = list;
  const first = Math.max(0, Math.floor(box.scrollTop / rowHeight) - SPARE_ROWS);
  const count = Math.ceil(box.clientHeight / rowHeight) + 2 * SPARE_ROWS;
  const { kernel } = chosenInAddress();
  const rows = list.items.slice(first, first + count).map((item, nth) => {
    const style = { top: `${(first + nth) * rowHeight}px`, height: `${rowHeight}px` };
    if (item.row) return listRow(item.row, style, item.row.name === kernel);
    const variants = h("small", plural(item.count, "variant"));
    return h(".row.heading", { style }, h("span", item.group), variants);
  });
  // A row that was clicked has the focus, and is about to be replaced.
  if (byId("rows").contains(document.activeElement)) box.focus({ preventScroll: true });
  fill(byId("rows"), rows, list.items.length === 0 && h("p.quiet.empty", "No kernel matches."));
}

function listRow(row, style, isCurrent) {
  const { name, tone, entries } = row;
  const reason = list.unfit.map((nth) => shortfallText(row, nth, list.project)).join("; ");
  return h(
    `a.row.${row.group ? "variant" : ""}`,
    { style, href: linkTo(name), title: name, tabindex: -1, "aria-current": isCurrent },
    h(`b.mark.${tone}`, { role: "img", "aria-label": tone }, MARKS[tone]),
    rowLabel(row),
    entries.length > 1 && h("small", plural(entries.length, "entry", "entries")),
    reason ? h("small.reason", { title: reason }, reason) : null,
  );
}

/** Long names mostly differ at the end, so it is the middle that gives way. */
function rowLabel({ name, group }) {
  const characters = [...stem(name.startsWith(`${group}/`) ? name.slice(group.length + 1) : name)];
  const tail = characters.splice(-TAIL_LENGTH).join("");
  return h("span", h("span", characters.join("")), h("span.tail", tail));
}

function revealInList(kernel) {
  const box = byId("list");
  const top = itemOf(kernel) * list.rowHeight;
  const isHidden = top < box.scrollTop || top + list.rowHeight > box.scrollTop + box.clientHeight;
  if (top >= 0 && isHidden) box.scrollTop = top - box.clientHeight / 2;
  drawList();
}

function stepInList(by) {
  const { kernel } = chosenInAddress();
  const at = list.matches.findIndex((row) => row.name === kernel);
  const next = list.matches[at < 0 ? 0 : at + by];
  list.hasStepped = true;
  if (next) location.hash = linkTo(next.name);
}

function openFromSearch() {
  const named = !list.hasStepped && namedExactly(list.sorted, byId("search").value);
  if (named) location.hash = linkTo(named.name);
  else stepInList(0);
  // Otherwise "No kernel matches" would be hidden at phone width.
  setSearching(!named && list.matches.length === 0);
}

/** At phone width a kernel's page takes the list's room, except during a search. */
function setSearching(isSearching) {
  document.body.classList.toggle("searching", isSearching);
}

function listenToList() {
  const [search, box] = [byId("search"), byId("list")];
  search.oninput = () => (setSearching(true), onQuery());
  search.onfocus = search.onclick = () => setSearching(true);
  byId("rows").onclick = byId("main").onfocus = () => setSearching(false);
  box.onscroll = drawList;
  new ResizeObserver(drawList).observe(box);
  document.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { key, target } = event;
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (key === "/" && target !== search) (search.select(), search.focus());
    else if (step && (target === search || box.contains(target))) stepInList(step);
    else if (key === "Enter" && target === search) openFromSearch();
    else if (key === "Enter" && target === box) (stepInList(0), byId("main").focus());
    else return;
    event.preventDefault();
  };
}
