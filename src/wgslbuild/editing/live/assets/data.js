// Where the data comes from: the watcher's server, or the packs inside a static report.

const embedded = JSON.parse(byId("data").textContent);

async function fetchJson(url) {
  const response = await fetch(url);
  return response.ok ? response.json() : null;
}

async function loadProject() {
  const index = embedded?.index ?? (await fetchJson("status"));
  const kernels = new Map();
  for (const [position, row] of index.kernels.entries()) {
    kernels.set(row.name, Object.assign(row, { position, findings: [] }));
  }
  const bySeverity = (each) => ["error", "warning", "note"].indexOf(each.severity);
  const findings = [...index.report.diagnostics, ...index.report.notes];
  for (const finding of index.strict ? findings : []) {
    // Trouble with the remote cache never fails a build.
    if (finding.severity !== "warning" || finding.code === "remote-cache") continue;
    Object.assign(finding, { severity: "error", isStrict: true });
  }
  findings.sort((a, b) => bySeverity(a) - bySeverity(b));
  for (const found of findings) {
    for (const name of new Set(found.kernels ?? [found.kernel])) {
      kernels.get(name)?.findings.push(found);
    }
  }
  for (const row of index.kernels) row.tone = toneOf(row);
  return { ...index, byName: kernels, findings };
}

function toneOf({ findings: [worst], engines }) {
  if (worst && worst.severity !== "note") return worst.severity;
  return Object.values(engines)[0] === "valid" ? "ok" : "unknown";
}

/** A row's `fits` has, for each profile, `true`, `null` if unknown, or what the profile lacks. */
const isUnfit = (row, nth) => Boolean(row.fits[nth]?.limits);

const lastDetails = new Map();

/** If the watcher does not answer, the detail is the last that it gave, or none. */
async function loadDetail(row) {
  if (embedded) return { detail: await unpackDetail(row) };
  try {
    const detail = await fetchJson(`status?${new URLSearchParams({ kernel: row.name })}`);
    lastDetails.set(row.name, detail);
    return { detail };
  } catch {
    return { detail: lastDetails.get(row.name), isOffline: true };
  }
}

async function unpackDetail(row) {
  const { packs, packSize } = embedded;
  const packed = atob(packs[Math.floor(row.position / packSize)]);
  const bytes = new Blob([Uint8Array.from(packed, (each) => each.charCodeAt(0))]);
  const unpacked = bytes.stream().pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(unpacked).json())[row.position % packSize];
}

/** A hidden tab lets go of its stream: a browser keeps only six connections to one server. */
function followBuilds(onBuild, onConnection) {
  let events;
  const connect = () => {
    events?.close();
    if (document.hidden) return;
    events = new EventSource("events");
    events.onopen = () => onConnection(true);
    events.onerror = () => onConnection(false);
    events.onmessage = onBuild;
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

function linkTo(kernel, entry) {
  return `#${new URLSearchParams(entry ? { kernel, entry } : { kernel })}`;
}

function chosenInAddress() {
  const { kernel, entry } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return { kernel, entry };
}
