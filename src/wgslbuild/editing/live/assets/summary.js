// The bar at the top, and the overview of the whole build.

const countOf = (project, severity) =>
  project.findings.filter((each) => each.severity === severity).length;

function topBar(project, isConnected) {
  const { ok, changed = [], milliseconds } = project.report;
  const errors = countOf(project, "error");
  const verdict = ok ? "Passing" : errors > 0 ? plural(errors, "error") : "Failing";
  const what = changed.length > 1 ? plural(changed.length, "file") : changed[0];
  const live = isConnected ? [h("i.dot.ok"), "Live"] : [h("i.dot.error"), "Watcher stopped"];
  return [
    h("a.home", { href: "#" }, h("span.quiet", "wgslbuild"), h("b", project.project ?? "")),
    h("a", { href: "#", id: "verdict" }, badge(ok ? "ok" : "error", verdict)),
    h("span.quiet.last", what && `${what} · ${Math.round(milliseconds)} ms`),
    h("span.quiet", { id: "connection" }, embedded ? "Report" : live),
  ];
}

function overview(project) {
  const { findings, kernels, report } = project;
  const tile = (count, label, tone = "") =>
    h(
      `.card.tile.${count > 0 ? tone : ""}`,
      h("b", numeral(count)),
      h("span.quiet", count === 1 ? label : `${label}s`),
    );
  const errors = findings.filter((each) => each.severity === "error");
  const others = findings.filter((each) => each.severity !== "error");
  const { accepted, packages } = report.counts;
  const entries = kernels.reduce((sum, each) => sum + each.entries.length, 0);
  const unfit = project.profiles.flatMap((_, nth) => unfitFold(project, nth) ?? []);
  return [
    h(
      ".tiles",
      tile(kernels.length, "kernel"),
      tile(entries, "entry point"),
      packages > 0 && tile(packages, "package"),
      tile(errors.length, "error", "error"),
      tile(countOf(project, "warning"), "warning", "warning"),
      accepted > 0 && tile(accepted, "accepted warning"),
    ),
    errors.length > 0 && section("Errors", findingList("errors", errors, project)),
    kernels.length > 0 &&
      h(
        ".cards",
        section("Engines", enginesTable(project)),
        section("Profiles", profilesTable(project)),
      ),
    unfit.length > 0 && section("Kernels that do not fit", h(".stack", unfit)),
    others.length > 0 && section("Warnings and notes", findingsByCode(others, project)),
  ];
}

function enginesTable({ report, kernels }) {
  const rows = report.engines.map(({ name, version, adapter, reason, status }) => {
    const count = (verdict) => kernels.filter((each) => each.engines[name] === verdict).length;
    const unchecked = status === "pending" ? "to follow" : "not checked";
    const tallies = [
      ["ok", count("valid"), "valid"],
      [name === report.engines[0].name ? "error" : "warning", count("invalid"), "refused"],
      ["unknown", count("unchecked"), unchecked],
    ];
    const badges = tallies.map(
      ([tone, total, word]) => total > 0 && badge(tone, `${numeral(total)} ${word}`),
    );
    return [
      [h("b", name), h("span.quiet", ` ${version ?? ""}`), h(".quiet.breaks", reason ?? adapter)],
      h("span.wraps", badges),
    ];
  });
  return table(["Engine", "Kernels"], rows);
}

function profilesTable({ profiles, kernels }) {
  const rows = profiles.map((profile, nth) => {
    const fitting = kernels.filter((each) => each.fits[nth] === true).length;
    const text = `${numeral(fitting)} of ${numeral(kernels.length)}`;
    const search = () => searchFor(unfitTag(profile));
    const unfit = kernels.filter((row) => isUnfit(row, nth)).length;
    return [
      profileName(profile),
      h("span.usage", meter(fitting / kernels.length, "ok"), text),
      unfit > 0 && h("button.link", { onclick: search }, `${numeral(unfit)} need more`),
    ];
  });
  return table(["Profile", "Kernels that fit", ""], rows);
}

function unfitFold(project, nth) {
  const rows = project.kernels.filter((row) => isUnfit(row, nth));
  if (rows.length === 0) return null;
  const profile = project.profiles[nth];
  const lacks = rows.map((row) => row.fits[nth]);
  const causes = new Set([
    ...lacks.flatMap(({ features }) => features),
    ...lacks.flatMap(({ limits }) => Object.keys(limits).map(limitLabel)),
  ]);
  const head = [
    h("span.kind", profileName(profile)),
    h("b", numeral(rows.length)),
    h("span.quiet", [...causes].join(", ")),
  ];
  const line = (row) =>
    h(
      "p.unfit",
      h("a", { href: linkTo(row.name) }, h("code", row.name)),
      h("span", shortfallText(row, nth, project)),
    );
  const id = unfitTag(profile);
  return fold(id, head, () => gradually(id, rows, FINDINGS_PER_BATCH, line));
}

const limitLabel = (name) => LIMIT_NAMES[name]?.toLowerCase() ?? name;

/** "needs shader-f16; invocations: 256, over 128" */
function shortfallText(row, nth, { profiles }) {
  const { features, limits } = row.fits[nth];
  const excesses = Object.entries(limits).map(
    ([name, amount]) =>
      `${limitLabel(name)}: ${numeral(amount)}, over ${numeral(profiles[nth].limits[name])}`,
  );
  return [...features.map((name) => `needs ${name}`), ...excesses].join("; ");
}

function findingsByCode(findings, project) {
  const groups = new Map();
  for (const each of findings) {
    const key = `${each.severity} ${each.code}`;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(each);
  }
  const folds = [...groups].map(([key, group]) => {
    const { severity, code, message } = group[0];
    const head = [
      h("span.kind", badge(severity, code)),
      h("b", numeral(group.length)),
      h("span.quiet", message),
    ];
    return fold(key, head, () => findingList(key, group, project));
  });
  return h(".stack", folds);
}
