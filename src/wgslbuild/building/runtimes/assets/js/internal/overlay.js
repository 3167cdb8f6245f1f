// Shows a watcher's errors over the page, or on the console where there is no page.

const MOST_SHOWN = 20;
const STYLE = `
  :host { all: initial; }
  section {
    position: fixed; z-index: 2147483647; inset: auto 16px 16px; max-width: 960px; margin: auto;
    max-height: 60vh; overflow: auto; box-sizing: border-box; padding: 14px 18px;
    border-top: 4px solid #ff6b6b; border-radius: 8px; box-shadow: 0 8px 40px #0008;
    background: #1b1e24; color: #e6e8ec; font: 13px/1.5 ui-monospace, Menlo, Consolas, monospace;
  }
  header { display: flex; justify-content: space-between; gap: 16px; color: #a3abb8; }
  button { all: unset; cursor: pointer; text-decoration: underline; }
  button:focus-visible { outline: 2px solid; }
  h2, p, pre { margin: 0; font: inherit; }
  h2 { margin-top: 12px; color: #8fbcff; overflow-wrap: anywhere; }
  p { white-space: pre-wrap; overflow-wrap: anywhere; }
  .message { color: #ff9c9c; font-weight: bold; }
  pre { margin: 6px 0; padding: 6px 10px; overflow-x: auto; background: #111317; tab-size: 1; }
`;

const shownByOrigin = new Map();

export function showFaults(origin, faults) {
  const content = JSON.stringify(faults);
  const shown = shownByOrigin.get(origin);
  // Also what keeps an overlay away once it is dismissed.
  if (shown?.content === content) return;
  shown?.host?.remove();
  const host = globalThis.document && faults.length > 0 ? overlay(faults) : null;
  shownByOrigin.set(origin, { content, host });
  if (host) document.documentElement.append(host);
  else for (const fault of faults) console.error(`wgslbuild: ${place(fault)} ${fault.message}`);
}

function overlay(faults) {
  const host = document.createElement("wgslbuild-overlay");
  const shadow = host.attachShadow({ mode: "open" });
  // Unlike a style element, this gets past a page's content security policy.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(STYLE);
  shadow.adoptedStyleSheets = [sheet];
  const count = faults.length === 1 ? "1 error" : `${faults.length} errors`;
  const title = element("span", `wgslbuild: ${count}. The last good kernels are still running.`);
  const dismiss = element("button", "Dismiss");
  dismiss.onclick = () => host.remove();
  const parts = faults.slice(0, MOST_SHOWN).flatMap(describe);
  const section = element("section", element("header", title, dismiss), ...parts);
  section.setAttribute("role", "alert");
  shadow.append(section);
  return host;
}

function describe(fault) {
  const { message, excerpt, caret, hint, count } = fault;
  const pointer = caret ? `\n${" ".repeat(caret - 1)}^` : "";
  return [
    element("h2", place(fault) + (count > 1 ? ` (in ${count} variants)` : "")),
    Object.assign(element("p", message), { className: "message" }),
    ...(excerpt ? [element("pre", excerpt + pointer)] : []),
    ...(hint ? [element("p", `fix: ${hint}`)] : []),
  ];
}

function place({ file, line, column }) {
  return [file, line, column].filter(Boolean).join(":");
}

/** Strings become text nodes, never markup. */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}
