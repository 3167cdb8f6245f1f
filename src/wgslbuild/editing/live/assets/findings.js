// Errors, warnings and notes.

const FINDINGS_PER_BATCH = 25;

function findingCard(found, project, here) {
  const { severity, code, engine, variant, count, kernel, excerpt, caret } = found;
  const place = [found.file, found.line, found.column].filter(Boolean).join(":");
  const isElsewhere = !(found.kernels ?? [kernel]).includes(here) && project.byName.has(kernel);
  const link = isElsewhere && h("a", { href: linkTo(kernel, found.entry) }, place || kernel);
  const about = [
    found.isStrict && "a warning, which fails under --strict",
    engine,
    !found.message.startsWith(variant) && variant,
    count > 1 && `in ${plural(count, "variant")}`,
  ].filter(Boolean);
  return h(
    `article.card.finding.${severity}`,
    h(
      "header",
      badge(severity, code),
      h("code", link || place),
      h("span.quiet", about.join(" · ")),
    ),
    h("p", found.message),
    excerpt?.trim() ? excerptLine(excerpt, caret) : null,
    (found.notes ?? []).map((note) => h("p.quiet", note)),
    found.hint && h("p.quiet", h("b", "Fix: "), found.hint),
  );
}

function excerptLine(excerpt, caret) {
  if (!caret) return h("pre", excerpt.trim());
  const characters = [...excerpt];
  const before = characters
    .slice(0, caret - 1)
    .join("")
    .trimStart();
  const [, word, after] = characters
    .slice(caret - 1)
    .join("")
    .match(/^(\w+|.?)(.*)/su);
  return h("pre", before, h("mark", word || " "), after);
}

function findingList(id, findings, project, here) {
  const card = (finding) => findingCard(finding, project, here);
  return gradually(id, findings, FINDINGS_PER_BATCH, card);
}
