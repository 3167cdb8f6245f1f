// One kernel: its verdicts, its sibling variants, its entry points and its source.

const MOST_CHOICES = 12;
const WORST_FIRST = ["error", "warning", "unknown", "ok"];
const VERDICT_TONES = { valid: "ok", invalid: "error", unchecked: "unknown" };

function kernelView(project, row, { detail, isOffline }, entryName) {
  const entries = detail?.entries ?? [];
  const entry = entries.find((each) => each.entry === entryName) ?? entries[0];
  const tabs = entries.map((each) => {
    const attributes = { href: linkTo(row.name, each.entry), "aria-current": each === entry };
    return h("a.choice", attributes, each.entry);
  });
  const choices = [...variantChoices(project, row), ...(tabs.length > 1 ? [["entry", tabs]] : [])];
  return [
    h("a.back", { href: "#" }, "‹ Overview"),
    h(".title", h("h1", row.name), h("span.wraps", verdictBadges(project, row))),
    h("p.quiet.origin", row.group ? "A variant of " : "", h("code", row.file)),
    entry && entryName && entry.entry !== entryName && missingNotice("entry point", entryName),
    choices.length > 0 &&
      h(
        ".choices",
        choices.map(([name, links]) => h("", h("span.quiet", name), h("span.wraps", links))),
      ),
    row.findings.length > 0 && findingList("own", row.findings, project, row.name),
    isOffline && offlineNotice(detail),
    entry && entryView(entry, project.profiles),
    detail && section("Source", sourceView(row, detail)),
  ];
}

function offlineNotice(detail) {
  const effect = detail ? "this is the kernel as it was last loaded" : "its details cannot be loaded";
  return h(
    "p.card.empty",
    { role: "status" },
    `The watcher has stopped, so ${effect}. Start `,
    h("code", `wgslbuild watch --serve ${location.port}`),
    " and this page will catch up.",
  );
}

function verdictBadges(project, row) {
  return Object.entries(row.engines).map(([name, verdict], nth) => {
    const engine = project.report.engines.find((each) => each.name === name);
    const isWaiting = verdict === "unchecked" && engine?.status === "pending";
    // Only the first engine judges. What a second one refuses is a warning.
    const tone =
      nth > 0 && verdict === "invalid" && row.tone !== "error" ? "warning" : VERDICT_TONES[verdict];
    const word = isWaiting ? "checking…" : verdict.replace("unchecked", "not checked");
    return badge(tone, `${name}: ${word}`);
  });
}

/** For each parameter, a link a value: to the variant most like this one, or its worst shader. */
function variantChoices(project, row) {
  const siblings = project.kernels.filter((each) => row.group && each.group === row.group);
  const names = Object.keys(row.params);
  const likeness = (other) =>
    names.filter((name) => other.params[name] === row.params[name]).length;
  const byLikeness = (a, b) => likeness(b) - likeness(a);
  const byTone = (a, b) => WORST_FIRST.indexOf(a.tone) - WORST_FIRST.indexOf(b.tone);
  return names.map((name) => {
    // A package's variant has many shaders, and is only as sound as the worst.
    const [first, second] = name === "variant" ? [byTone, byLikeness] : [byLikeness, byTone];
    const chosen = new Map();
    for (const each of siblings.filter((each) => Object.hasOwn(each.params, name))) {
      const known = chosen.get(each.params[name]);
      if (!known || (first(each, known) || second(each, known)) < 0) {
        chosen.set(each.params[name], each);
      }
    }
    const values = [...chosen].sort(([a], [b]) => a - b || 0);
    if (values.length > MOST_CHOICES) return [name, valueMenu(name, values, row)];
    const links = values.map(([value, each]) => {
      const attributes = {
        href: linkTo(each.name),
        title: each.name,
        "aria-current": value === row.params[name],
      };
      return h("a.choice", attributes, each.tone !== "ok" && h(`i.dot.${each.tone}`), value);
    });
    return [name, links];
  });
}

function valueMenu(name, values, row) {
  const options = values.map(([value, each]) => {
    const selected = value === row.params[name] ? "" : null;
    const mark = { error: " (error)", warning: " (warning)" }[each.tone] ?? "";
    return h("option", { value: linkTo(each.name), selected }, value + mark);
  });
  const onchange = ({ target }) => (location.hash = target.value);
  return h("select.choice", { "aria-label": name, onchange }, options);
}

function missingNotice(what, name) {
  return h("p.card.empty", { role: "alert" }, `There is no ${what} `, h("code", name), ".");
}
