// Records the shaders that a library generates at run time, so that a build can check them.
// It imports nothing, so it can be copied anywhere.

export function recordShaders(device) {
  const byCode = new Map();
  const byModule = new WeakMap();
  const undo = [];
  let recording = true;

  function observe(method, note) {
    const own = Object.getOwnPropertyDescriptor(device, method);
    const original = device[method];
    function observed(descriptor, ...rest) {
      const result = original.call(this, descriptor, ...rest);
      if (recording) note(descriptor, result);
      return result;
    }
    device[method] = observed;
    undo.push(() => {
      // If something else has wrapped the method since, its wrapper still calls ours.
      if (device[method] !== observed) return;
      if (own) Object.defineProperty(device, method, own);
      else delete device[method];
    });
  }

  function notePipeline(descriptor) {
    const stage = descriptor?.compute;
    const shader = byModule.get(stage?.module);
    if (!shader) return;
    const constants = Object.fromEntries(
      Object.keys(stage.constants ?? {})
        .sort()
        .map((name) => [name, Number(stage.constants[name])]),
    );
    shader.pipelines.add(JSON.stringify({ entry: stage.entryPoint, constants }));
  }

  observe("createShaderModule", ({ code, label }, module) => {
    const text = String(code);
    if (!byCode.has(text)) byCode.set(text, { text, label, pipelines: new Set() });
    byModule.set(module, byCode.get(text));
  });
  observe("createComputePipeline", notePipeline);
  observe("createComputePipelineAsync", notePipeline);

  async function files() {
    const named = await Promise.all(
      [...byCode.values()].filter(isKernel).map(async (shader) => [await fileName(shader), shader]),
    );
    named.sort(([a], [b]) => (a < b ? -1 : 1));
    const lines = named.map(([name, shader]) => JSON.stringify(variant(name, shader)));
    return {
      ...Object.fromEntries(named.map(([name, shader]) => [name, shader.text])),
      "variants.json": `[\n${lines.join(",\n")}\n]\n`,
    };
  }

  async function save(folder) {
    for (const [name, text] of Object.entries(await files())) {
      const stream = await (await folder.getFileHandle(name, { create: true })).createWritable();
      await stream.write(text);
      await stream.close();
    }
  }

  function stop() {
    recording = false;
    for (const restore of undo.splice(0)) restore();
  }

  return { files, save, stop };
}

// A library may compile a module with no entry point to probe for a feature. A build refuses those.
function isKernel({ text, pipelines }) {
  return pipelines.size > 0 || /@\s*(compute|vertex|fragment)\b/.test(text);
}

async function fileName({ text, label }) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  const hex = [...new Uint8Array(digest, 0, 6)].map((byte) => byte.toString(16).padStart(2, "0"));
  const stem = String(label || "shader").replace(/\W+/g, "_").slice(0, 60);
  return `${stem}_${hex.join("")}.wgsl`;
}

function variant(name, shader) {
  const pipelines = [...shader.pipelines].sort().map((json) => JSON.parse(json));
  const listed = { source: name, output: name };
  if (pipelines.length > 0 && pipelines.every(({ entry }) => entry !== undefined)) {
    listed.entries = [...new Set(pipelines.map(({ entry }) => entry))];
  }
  if (pipelines.some(({ constants }) => Object.keys(constants).length > 0)) {
    listed.overrides = pipelines.map((set) => (set.entry === undefined ? set.constants : set));
  }
  return listed;
}
