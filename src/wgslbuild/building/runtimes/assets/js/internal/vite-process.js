// Running wgslbuild for the Vite plugin. A tool is {command, args, root}.

import { spawn } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";

/** Calls `onLine` with all that it prints. */
async function start({ command, args, root }, words, onLine) {
  const [program, ...first] = command;
  const child = spawn(program, [...first, ...words, "-C", root, ...args], {
    env: { ...process.env, PYTHONIOENCODING: "utf-8" },
  });
  try {
    await once(child, "spawn");
  } catch (cause) {
    const fix = 'Install it, or name it: wgslbuild({ command: ".venv/bin/wgslbuild" }).';
    throw new Error(`Cannot run ${program}: ${cause.code}. ${fix}`, { cause });
  }
  for (const input of [child.stdout, child.stderr]) createInterface({ input }).on("line", onLine);
  return child;
}

export async function runBuild(tool) {
  const lines = [];
  const [status] = await once(await start(tool, ["build"], (line) => lines.push(line)), "close");
  return { ok: status === 0, text: lines.join("\n") };
}

/** Resolves after the first build, whether or not that passed. */
export async function startWatcher(tool, logger) {
  let onUrl, url;
  let isStopping = false;
  const served = new Promise((resolve) => (onUrl = resolve));
  // Its input closes however this process ends, even if it is killed.
  const child = await start(tool, ["watch", "--serve", "0", "--exit-with-stdin"], (line) => {
    const address = !url && /^serving (http:\S+)$/.exec(line)?.[1];
    if (address) onUrl((url = address));
    logger.info(address ? `wgslbuild: the status page is at ${address}` : line);
  });
  const ended = once(child, "close").then(([status, signal]) => {
    const message = `wgslbuild watch has stopped (${signal ?? `status ${status}`}): restart Vite`;
    if (url && !isStopping) logger.error(message);
    return message;
  });

  const watcher = {
    /** Gives a function that stops listening. */
    listen(onBuild, onStopped) {
      const request = http.get(`${url}events`, (response) => {
        createInterface({ input: response })
          .on("line", (line) => line.startsWith("data: ") && onBuild(JSON.parse(line.slice(6))))
          .on("error", () => {}); // the stream only ever breaks off, which "close" reports
      });
      request.on("error", () => {});
      request.on("close", () => ended.then((message) => isStopping || onStopped(message)));
      return () => request.destroy();
    },
    async fetchEntry(key) {
      const request = http.get(`${url}entry?${new URLSearchParams({ key })}`);
      const [response] = await once(request, "response");
      if (response.statusCode === 200) return json(response);
      response.resume();
      throw new Error(`Cannot fetch ${key}: HTTP status ${response.statusCode}`);
    },
    async stop() {
      isStopping = true;
      child.kill();
      await ended;
    },
  };

  const built = served.then(
    () =>
      new Promise((resolve) => {
        const stop = watcher.listen(() => {
          stop();
          resolve(null);
        }, resolve);
      }),
  );
  if (await Promise.race([built, ended])) {
    throw new Error("wgslbuild watch stopped before its first build: see its message above");
  }
  return watcher;
}
