// The Vite plugin: builds the kernels before `vite build`, and watches them in the dev server.

import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

import { runBuild, startWatcher } from "./internal/vite-process.js";

const slashed = (file) => file.split(path.sep).join("/");
const JS = slashed(realpathSync(path.dirname(fileURLToPath(import.meta.url))));
const OUT = path.posix.dirname(JS);
const CLIENT = `${JS}/internal/vite-client.js`;
// What a save of a kernel rewrites. The page decides for itself what such a save calls for.
const FOLLOWED = /^(js\/kernels\/|js\/digests\.js$|js\/descriptions\.js$|js\/registry\.json$)/;
const MOST_SHOWN = 20;

export default function wgslbuild({ project, command = "wgslbuild", args = [] } = {}) {
  let config, tool, watcher;
  // On a restart, Vite starts the new server before it closes the old, maybe with this same plugin.
  const watchersByEnvironment = new WeakMap();
  function stopWithServer() {
    return watchersByEnvironment.get(this.environment)?.stop();
  }
  // Vite bundles each worker apart, with plugins of its own.
  const bundling = {
    name: "wgslbuild",
    enforce: "pre",

    load(id, { ssr } = {}) {
      // Otherwise Vite's own error, that the file is missing, would hide the kernel's.
      if (isUnbuilt(id)) return 'throw new Error("The kernels do not build yet.");';
      if (id.split("?")[0] !== `${JS}/internal/dev.js`) return null;
      const isProduction = config.command === "build" || Boolean(ssr) || !hasSocket(config);
      const dev = isProduction ? "const dev = null" : '{ dev } from "./vite-client.js"';
      return `export ${dev};\nexport const isProduction = ${isProduction};\n`;
    },

    generateBundle(_, bundle) {
      emitWgsl(this, Object.values(bundle));
    },
  };

  return {
    ...bundling,

    config: () => ({ worker: { plugins: () => [{ ...bundling }] } }),

    configResolved(resolved) {
      config = resolved;
      const root = project ? path.resolve(config.root, project) : (findProject() ?? config.root);
      tool = { command: [command].flat(), args, root };
    },

    async buildStart() {
      if (config.command !== "build") return;
      if (config.build.watch) {
        // Vite follows the files in out/ that it has read, so it bundles again after each save.
        watcher ??= await startWatcher(tool, config.logger);
        return;
      }
      const { ok, text } = await runBuild(tool);
      if (!ok) this.error(`The kernels do not build.\n${text}`);
      config.logger.info(text);
    },

    async configureServer(server) {
      const own = await startWatcher(tool, config.logger);
      for (const each of Object.values(server.environments)) watchersByEnvironment.set(each, own);
      // Vite would restart when these go with out/, and fail to.
      server.watcher.unwatch([`${JS}/vite.js`, `${JS}/internal/vite-process.js`]);
      relay(server, own, tool.root);
    },

    resolveId(id, importer) {
      if (!importer || !id.startsWith(".")) return null;
      const file = path.posix.join(path.posix.dirname(importer), id);
      return isUnbuilt(file) ? file : null;
    },

    transformIndexHtml(_, { server }) {
      if (!server || !hasSocket(config)) return [];
      const src = encodeURI(path.posix.join(config.base, "@fs", CLIENT));
      return [{ tag: "script", attrs: { type: "module", src }, injectTo: "head" }];
    },

    hotUpdate({ type, file, modules }) {
      if (!hasSocket(config) || !file.startsWith(`${JS}/`)) return undefined;
      // While out/ is gone, a reload would leave the page blank. `relay` waits for the new one.
      if (type !== "update") return [];
      if (file === `${JS}/kernels.js` && modules.length > 0) {
        // Entry points came or went, and may have moved between the chunks that the page holds.
        this.environment.hot.send({ type: "full-reload" });
        return [];
      }
      return FOLLOWED.test(path.posix.relative(OUT, file)) ? [] : undefined;
    },

    buildEnd: stopWithServer,
    closeBundle: stopWithServer,
    closeWatcher: () => watcher?.stop(),
  };
}

/** Whether this is an output that is missing because no build has passed since out/ was made. */
function isUnbuilt(file) {
  return file.startsWith(`${JS}/`) && !existsSync(`${OUT}/manifest.json`) && !existsSync(file);
}

/** It changes when out/ is made again, and when the first build passes. */
function outStamp() {
  const made = statSync(`${JS}/package.json`, { throwIfNoEntry: false })?.ctimeMs;
  return `${made} ${existsSync(`${OUT}/manifest.json`)}`;
}

function hasSocket({ server }) {
  return server.hmr !== false && server.ws !== false;
}

function findProject() {
  for (let folder = OUT; folder !== path.dirname(folder); ) {
    folder = path.dirname(folder);
    const marks = ["wgslbuild.toml", "kernels"].map((name) => path.join(folder, name));
    if (marks.some((mark) => existsSync(mark))) return folder;
  }
  return null;
}

/** `getKernel` fetches the WGSL from `../wgsl/`, beside the folder of its bundle. Put it there. */
function emitWgsl(context, chunks) {
  const holding = (name) => chunks.find((chunk) => chunk.modules?.[`${JS}/${name}`]?.renderedLength);
  const loader = holding("source.js");
  if (!loader || !holding("catalog.js") || holding("all-wgsl.js")) return;
  const folder = path.posix.join(loader.fileName, "../../wgsl");
  if (folder.startsWith("..")) {
    context.warn("getKernel will not find its WGSL: import all-wgsl.js, or call setKernelBaseUrl");
    return;
  }
  const wgsl = path.join(OUT, "wgsl");
  for (const file of readdirSync(wgsl, { recursive: true, withFileTypes: true })) {
    if (!file.isFile()) continue;
    const from = path.join(file.parentPath, file.name);
    const fileName = `${folder}/${slashed(path.relative(wgsl, from))}`;
    context.emitFile({ type: "asset", fileName, source: readFileSync(from) });
  }
}

/** Answers internal/vite-client.js. */
function relay(server, watcher, root) {
  const { ws, moduleGraph } = server;
  const lastReloads = new Map();

  function reload() {
    // Vite may not have noticed the new files yet, and would serve the old ones.
    for (const [file, modules] of moduleGraph.fileToModulesMap) {
      if (file.startsWith(`${OUT}/`)) modules.forEach((node) => moduleGraph.invalidateModule(node));
    }
    ws.send({ type: "full-reload" });
  }

  let stamp = outStamp();
  const reloadIfRemade = () => stamp !== (stamp = outStamp()) && reload();
  watcher.listen(reloadIfRemade, () => {});

  ws.on("wgslbuild:listen", (_, client) => {
    const stop = watcher.listen(
      (build) => client.send("wgslbuild:build", build),
      (message) => client.send(overlayError([{ message }], root)),
    );
    client.socket.once("close", stop);
  });
  ws.on("wgslbuild:entry", async ({ id, key }, client) => {
    const entry = await watcher.fetchEntry(key).catch((error) => ({ error: error.message }));
    client.send("wgslbuild:entry", { id, ...entry });
  });
  ws.on("wgslbuild:faults", (faults, client) => {
    if (faults.length > 0) client.send(overlayError(faults, root));
    else client.send("wgslbuild:clear");
  });
  ws.on("wgslbuild:reload", ({ key, change }) => {
    // A page that comes back as it was must not reload for ever.
    if (lastReloads.get(key) === change) return;
    lastReloads.set(key, change);
    reload();
  });
}

/** The first fault in full, and a line for each of the others. */
function overlayError([first, ...others], root) {
  const { message, file, line, column = 1, excerpt, caret, hint, count } = first;
  const id = file && slashed(path.resolve(root, file));
  const gutter = `${line ?? ""} | `;
  const pointer = caret ? `\n${"| ".padStart(gutter.length)}${" ".repeat(caret - 1)}^` : "";
  const rest = others.slice(0, MOST_SHOWN).map((fault) => {
    const place = [fault.file, fault.line, fault.column].filter(Boolean).join(":");
    return `${place} ${fault.message}`;
  });
  if (others.length > MOST_SHOWN) rest.push(`and ${others.length - MOST_SHOWN} more`);
  const err = {
    plugin: "wgslbuild",
    message: message + (count > 1 ? ` (in ${count} variants)` : "") + (hint ? `\nfix: ${hint}` : ""),
    id,
    loc: id && line ? { file: id, line, column } : undefined,
    frame: excerpt && gutter + excerpt + pointer,
    stack: rest.join("\n"),
  };
  return { type: "error", err };
}
