// Making elements. Text is only ever added as text nodes, so nothing a user wrote becomes markup.

/** `h("a.chip.on", {href}, "text", [more])`. Children that are `null` or `false` are left out. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const { style, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  Object.assign(element.style, style);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) element.append(child);
  }
  return element;
}

const byId = (id) => document.getElementById(id);
const numeral = (value) => (value == null ? "?" : value.toLocaleString("en"));
const plural = (count, noun, many = `${noun}s`) => `${numeral(count)} ${count === 1 ? noun : many}`;
const settings = (values) =>
  Object.entries(values)
    .map(([name, value]) => `${name} = ${value}`)
    .join(", ");

function section(title, ...content) {
  return h("section", { "data-section": title }, h("h2", title), content);
}

function table(headings, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((each) => h("th", each)),
    ),
  );
  const body = h(
    "tbody",
    rows.map((cells) =>
      h(
        "tr",
        cells.map((each) => h("td", each)),
      ),
    ),
  );
  return h(".card.scrolls", h("table", head, body));
}

/** A long list whose elements are made a batch at a time. `id` names it in the reader's place. */
function gradually(id, items, batch, make) {
  const box = h(".stack");
  const { shown } = currentPlace();
  const show = (start, end) => {
    shown.set(id, end);
    box.append(...items.slice(start, end).map(make));
    if (items.length <= end) return;
    const more = h("button.more", `Show more (${numeral(items.length - end)} left)`);
    more.onclick = () => (more.remove(), show(end, end + batch));
    box.append(more);
  };
  show(0, shown.get(id) ?? batch);
  return box;
}

/** A card that is filled when it is first opened. */
function fold(id, head, makeContent) {
  const { openFolds } = currentPlace();
  const card = h("details.card", { open: openFolds.has(id) ? "" : null }, h("summary", head));
  const fillIn = () => card.open && card.children.length === 1 && card.append(makeContent());
  card.ontoggle = () => (card.open ? openFolds.add(id) : openFolds.delete(id), fillIn());
  fillIn();
  return card;
}

const MARKS = { ok: "✓", error: "✕", warning: "!", note: "i", unknown: "?" };

/** A tone is one of MARKS' keys. The sign says it too, for those who cannot tell the colours. */
function badge(tone, ...text) {
  return h(`span.badge.${tone}`, h("b", { "aria-hidden": true }, MARKS[tone]), text);
}

function meter(share, tone) {
  const width = `${Math.min(share, 1) * 100}%`;
  return h(`span.meter.${tone}`, h("i", { style: { width } }));
}
