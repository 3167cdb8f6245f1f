// Starts the page, and keeps it in step with its address and with the watcher.

const page = { project: null, isConnected: true, kernel: undefined, drawings: 0 };

async function drawMain() {
  const { project } = page;
  const { kernel, entry } = chosenInAddress();
  const row = project.byName.get(kernel);
  const drawing = ++page.drawings;
  const detail = row && (await loadDetail(row).catch(() => null));
  if (drawing !== page.drawings) return;

  const main = byId("main");
  const blocks = () => [...main.querySelectorAll("[data-scroll]")];
  const scrolled = new Map(blocks().map((each) => [each.dataset.scroll, each.scrollTop]));
  const isSame = kernel === page.kernel;
  const top = isSame ? main.scrollTop : 0;
  page.kernel = kernel;
  document.body.classList.toggle("on-kernel", Boolean(row));
  fill(main, h(".page", row ? kernelView(project, row, detail, entry) : overview(project)));
  revealMarks(main);
  for (const block of isSame ? blocks() : []) {
    if (!block.querySelector(".line.error"))
      block.scrollTop = scrolled.get(block.dataset.scroll) ?? 0;
  }
  main.scrollTop = top;
}

function drawTop() {
  const { project, isConnected } = page;
  fill(byId("top"), topBar(project, isConnected));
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

/** A package's shader has its text's hash in its name, so each edit renames it. */
function followRename({ group, params }) {
  const isHeir = (each) => each.group === group && settings(each.params) === settings(params);
  const heir = page.project.kernels.find(isHeir);
  if (heir) history.replaceState(null, "", linkTo((page.kernel = heir.name)));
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
window.onhashchange = () => (revealInList(chosenInAddress().kernel), drawMain());
if (!embedded) {
  followBuilds(coalesced(refresh), (isConnected) => ((page.isConnected = isConnected), drawTop()));
}
