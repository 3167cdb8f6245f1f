// The reader's place in the main pane, which a rebuild draws again from nothing.

const FOCUSABLE = "a, button, select, summary, [tabindex]";
const TAB_MARGIN = 80;

/** By kernel; the overview's is under `undefined`. */
const places = new Map();

function placeOf(kernel) {
  if (!places.has(kernel)) {
    places.set(kernel, { top: 0, blocks: new Map(), shown: new Map(), openFolds: new Set() });
  }
  return places.get(kernel);
}

const currentPlace = () => placeOf(page.kernel);
const offsetIn = (box, element, side = "top") =>
  element.getBoundingClientRect()[side] - box.getBoundingClientRect()[side];
const faultyLine = (block) =>
  block.querySelector(".line.error") ?? block.querySelector(".line.warning");

function savePlace(main) {
  const place = currentPlace();
  place.top = main.scrollTop;
  // Errors come and go above the reader, so the distance from the top is not enough.
  const sections = [...main.querySelectorAll("[data-section]")];
  const middle = main.clientHeight / 2;
  const reading = sections.findLast((section) => offsetIn(main, section) < middle);
  place.anchor = place.top > 0 && reading && [reading.dataset.section, offsetIn(main, reading)];
  saveBlocks(main);
}

function restorePlace(main) {
  const { top, anchor } = currentPlace();
  restoreBlocks(main);
  main.scrollTop = top;
  for (const section of anchor ? main.querySelectorAll("[data-section]") : []) {
    if (section.dataset.section === anchor[0]) main.scrollTop += offsetIn(main, section) - anchor[1];
  }
}

function saveBlocks(within) {
  for (const block of within.querySelectorAll("[data-scroll]")) {
    const saved = { top: block.scrollTop, fault: faultyLine(block)?.dataset.line };
    currentPlace().blocks.set(block.dataset.scroll, saved);
  }
}

/** A block of code stays where it was, unless it has a fault that the reader has not been shown. */
function restoreBlocks(within) {
  for (const tab of within.querySelectorAll('.tab[aria-pressed="true"]')) {
    tab.parentElement.scrollLeft += offsetIn(tab.parentElement, tab, "left") - TAB_MARGIN;
  }
  for (const block of within.querySelectorAll("[data-scroll]")) {
    const saved = currentPlace().blocks.get(block.dataset.scroll);
    const line = faultyLine(block);
    const isNews = line && line.dataset.line !== saved?.fault && (!saved || line.matches(".error"));
    block.scrollTop = isNews ? line.offsetTop - block.clientHeight / 3 : (saved?.top ?? 0);
  }
}

/** Like `fill`, and the focus goes to the new copy of the element that had it. */
function refill(box, ...children) {
  const identify = (element) =>
    [
      element.tagName,
      element.dataset.scroll ?? element.getAttribute("href") ?? element.firstChild?.textContent,
    ].join();
  const alike = (name) => [...box.querySelectorAll(FOCUSABLE)].filter((e) => identify(e) === name);
  const focused = document.activeElement;
  const name = focused !== box && box.contains(focused) && identify(focused);
  const nth = name && alike(name).indexOf(focused);
  fill(box, children);
  if (name) (alike(name)[nth] ?? box).focus({ preventScroll: true });
}
