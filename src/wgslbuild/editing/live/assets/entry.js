// One entry point: its workgroup, what it takes of each profile, its bindings and their layouts.

// Every kernel uses a sliver of these, so they are shown only when that begins to matter.
const SELDOM_NEAR = /BindingSize|BufferSize|PerBindGroup|WorkgroupSize[XYZ]|BindGroups/;
const WORTH_SHOWING = 0.5;
const LIMIT_NAMES = {
  maxComputeInvocationsPerWorkgroup: "Invocations",
  maxComputeWorkgroupStorageSize: "Workgroup memory (bytes)",
  maxComputeWorkgroupSizeX: "Invocations along x",
  maxComputeWorkgroupSizeY: "Invocations along y",
  maxComputeWorkgroupSizeZ: "Invocations along z",
  maxStorageBuffersPerShaderStage: "Storage buffers",
  maxUniformBuffersPerShaderStage: "Uniform buffers",
};

const workgroupText = ({ workgroupSize }) => workgroupSize.map(numeral).join(" × ");

function entryView(entry, profiles) {
  const { bindings, overrides, pipelines, structs } = entry;
  const structNames = Object.keys(structs);
  return [
    entryFacts(entry),
    section("Limits", limitsTable(entry, profiles)),
    bindings.length > 0 && section("Bindings", bindingsTable(bindings)),
    structNames.length > 0 &&
      section(
        "Struct layouts",
        h(
          ".structs",
          structNames.map((name) => structCard(name, structs)),
        ),
      ),
    overrides.length + pipelines.length > 0 &&
      section(
        "Pipeline constants",
        h(".cards", overridesTable(overrides), pipelinesTable(pipelines)),
      ),
  ];
}

function entryFacts(entry) {
  const fact = (name, ...value) => h("", h("dt", name), h("dd", value));
  const digest = entry.digest && h("code.digest", entry.digest);
  return h(
    "dl.card.facts",
    fact("Entry point", h("code", entry.entry), h("span.quiet", ` ${entry.stage}`)),
    entry.workgroupSize && fact("Workgroup", workgroupText(entry)),
    digest && fact("Digest", digest),
    entry.variants.length > 0 &&
      fact(
        "Registry variants",
        h(
          "span.wraps",
          entry.variants.map((id) => h("code.tag", id)),
        ),
      ),
  );
}

function limitsTable({ uses, requiredFeatures }, profiles) {
  const isNear = (name, { amount, exact }) =>
    !exact || profiles.some((each) => amount > each.limits[name] * WORTH_SHOWING);
  const limits = Object.entries(uses)
    .filter(([name, use]) => !SELDOM_NEAR.test(name) || isNear(name, use))
    .map(([name, { amount, exact }]) => [
      h("span", { title: name }, LIMIT_NAMES[name] ?? h("code", name)),
      h("b", exact ? "" : "≥ ", numeral(amount)),
      ...profiles.map(({ limits: { [name]: most } }) => {
        const tone = amount > most ? "error" : exact ? "ok" : "unknown";
        const text = `${amount > most ? "over" : "of"} ${numeral(most)}`;
        return h(`span.usage.${tone}`, meter(amount / most, tone), text);
      }),
    ]);
  const features = requiredFeatures.map((name) => [
    h("code", name),
    "feature",
    ...profiles.map((each) =>
      each.features.includes(name) ? badge("ok", "has it") : badge("error", "lacks it"),
    ),
  ]);
  return table(["", "Needs", ...profiles.map(profileName)], [...limits, ...features]);
}

function profileName({ name, required }) {
  return [name, required && h("span.tag", "target")];
}

function bindingsTable(bindings) {
  return table(
    ["Group", "Binding", "Name", "Kind", "Type", "Minimum size"],
    bindings.map((each) => [
      numeral(each.group),
      numeral(each.binding),
      h("code", h("b", each.name)),
      each.type,
      h("code.type", each.wgslType),
      "minSize" in each ? `${numeral(each.minSize)} B` : "",
    ]),
  );
}

function overridesTable(overrides) {
  const rows = overrides.map((each) => [
    h("code", "id" in each && `@id(${each.id}) `, h("b", each.name)),
    h("code.type", each.type ?? "?"),
    each.required ? badge("note", "required") : String(each.default ?? "?"),
  ]);
  return rows.length > 0 && table(["Override", "Type", "Default"], rows);
}

function pipelinesTable(pipelines) {
  const rows = pipelines.map((each) => [
    h("code.breaks", settings(each.constants) || "the defaults"),
    each.workgroupSize ? workgroupText(each) : "",
    each.workgroupSize ? `${numeral(each.workgroupBytes)} B` : "",
  ]);
  return rows.length > 0 && table(["Checked with", "Workgroup", "Memory"], rows);
}
