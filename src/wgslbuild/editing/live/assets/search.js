// Which kernels a query finds.

const stem = (name) => name.replace(/\.wgsl$/i, "");
const unfitTag = (profile) => `unfit:${profile.name.replace(/\s/g, "_")}`;
const wordsOf = (query) => query.toLowerCase().split(/\s+/).filter(Boolean);

/** `text` is searched for parts of words. A tag must match whole: `wg=64` is not `wg=640`. */
function searchable(row, profiles) {
  if (!row.searchable) {
    const tags = [
      ...Object.entries(row.params).map(([name, value]) => `${name}=${value}`),
      ...profiles.filter((_, nth) => isUnfit(row, nth)).map(unfitTag),
    ];
    const findings = row.findings.flatMap(({ code, message }) => [code, message]);
    const text = [row.name, row.file, row.group, ...row.entries, ...row.variants, ...findings];
    row.searchable = {
      tags: new Set(tags.flatMap(wordsOf)),
      text: [...text, ...tags].join("\n").toLowerCase(),
    };
  }
  return row.searchable;
}

function matching(rows, query, { profiles }) {
  const parameters = new Set(rows.flatMap((row) => Object.keys(row.params)).flatMap(wordsOf));
  const isTag = (word) => /^unfit:./.test(word) || parameters.has(/^([^=]+)=./.exec(word)?.[1]);
  const words = wordsOf(query).map((word) => [word, isTag(word)]);
  return rows.filter((row) =>
    words.every(([word, isWhole]) => {
      const { tags, text } = searchable(row, profiles);
      return isWhole ? tags.has(word) : text.includes(word);
    }),
  );
}

/** The kernel whose whole name this is, or else its file name; `.wgsl` may be left out. */
function namedExactly(rows, query) {
  const wanted = stem(query.trim());
  const spellings = [
    (name) => name,
    (name) => name.toLowerCase(),
    (name) => name.toLowerCase().split("/").at(-1),
  ];
  for (const [nth, spell] of spellings.entries()) {
    const row = rows.find(({ name }) => spell(stem(name)) === (nth ? wanted.toLowerCase() : wanted));
    if (row) return row;
  }
  return undefined;
}
