// Starts the page, and keeps it in step with its address and with the watcher.

const page = { project: null, isConnected: true, kernel: undefined, drawings: 0 };

async function drawMain() {
  const { project } = page;
  const { kernel, entry } = chosenInAddress();
  const row = project.byName.get(kernel);
  const drawing = ++page.drawings;
  const loaded = row && (await loadDetail(row));
  if (drawing !== page.drawings) return;

  const main = byId("main");
  savePlace(main);
  page.kernel = row?.name;
  document.body.classList.toggle("on-kernel", Boolean(row));
  const view = row
    ? kernelView(project, row, loaded, entry)
    : [kernel && missingNotice("kernel", kernel), ...overview(project)];
  refill(main, h(".page", view));
  restorePlace(main);
}

function onAddressChange() {
  const { kernel } = chosenInAddress();
  if (kernel && kernel !== page.kernel) places.delete(kernel);
  revealInList(kernel);
  drawMain();
}

function drawTop() {
  const { project, isConnected } = page;
  refill(byId("top"), topBar(project, isConnected));
  document.title = `${project.report.ok ? "✓" : "✕"} ${project.project ?? ""} · wgslbuild`;
}

async function refresh() {
  const shown = page.project?.byName.get(page.kernel);
  page.project = await loadProject();
  if (shown?.group && !page.project.byName.has(shown.name)) followRename(shown);
  drawTop();
  listProject(page.project);
  await drawMain();
}

/**
 * A package's shader has its text's hash in its name, so each edit renames it. While it cannot be
 * rendered, one row stands for its whole variant.
 */
function followRename({ group, params }) {
  const siblings = page.project.kernels.filter((row) => row.group === group);
  const heir =
    siblings.find((row) => settings(row.params) === settings(params)) ??
    siblings.find((row) => params.variant && row.params.variant === params.variant);
  if (!heir) return;
  places.set(heir.name, currentPlace());
  history.replaceState(null, "", linkTo((page.kernel = heir.name)));
}

/** Builds that end while the page is busy with one cost a single refresh between them. */
function coalesced(work) {
  let queue = Promise.resolve();
  let isQueued = false;
  return () => {
    if (isQueued) return;
    isQueued = true;
    queue = queue.then(() => ((isQueued = false), work())).catch(console.error);
  };
}

if (!embedded) fill(byId("main"), h("p.quiet.empty", "Building…"));
await refresh();
listenToList();
revealInList(page.kernel);
window.onhashchange = onAddressChange;
if (!embedded) {
  followBuilds(coalesced(refresh), (isConnected) => ((page.isConnected = isConnected), drawTop()));
}
