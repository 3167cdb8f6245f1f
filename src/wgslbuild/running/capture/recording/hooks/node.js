// Follows recorder.js in a file that Node preloads. It starts when the `webgpu` addon is loaded.
const fs = require("node:fs");
const path = require("node:path");
const nodeCrypto = require("node:crypto");

function openLog() {
  const log = path.join(settings.folder, "calls", `${Date.now()}-${nodeCrypto.randomUUID()}`);
  let file = fs.openSync(`${log}.jsonl`, "a");
  let [room, logRoom] = settings.limits;

  function write(call, bytes) {
    if (bytes) {
      call.data = nodeCrypto.createHash("sha256").update(bytes).digest("hex");
      const target = path.join(settings.folder, dataPath(call, call.data));
      if (!fs.existsSync(target)) {
        if ((room -= bytes.length) < 0) return "too-large";
        fs.writeFileSync(`${log}.part`, bytes);
        fs.renameSync(`${log}.part`, target);
      }
    }
    const line = `${JSON.stringify(call)}\n`;
    if ((logRoom -= line.length) < 0) return "too-large";
    fs.writeFileSync(file, line);
    return undefined;
  }

  return (call, bytes) => {
    if (file === null) return;
    let cut;
    try {
      cut = write(call, bytes);
    } catch {
      cut = "unwritable";
    }
    if (!cut) return;
    fs.closeSync(file);
    file = null;
    fs.rmSync(`${log}.part`, { force: true });
    fs.renameSync(`${log}.jsonl`, `${log}.${cut}.jsonl`);
  };
}

wrap(process, "dlopen", (original) => (module, ...rest) => {
  original.call(process, module, ...rest);
  const { create, globals } = module.exports ?? {};
  if (!create || !globals?.GPUDevice) return;
  const { watchGpu } = logCalls(globals, openLog(), settings.profile);
  const watched = (...args) => {
    const gpu = create(...args);
    watchGpu(gpu);
    return gpu;
  };
  module.exports = Object.create(module.exports, {
    create: { value: watched, enumerable: true },
    globals: { value: globals, enumerable: true },
  });
});
