// Compiling a kernel once for each device. Apart from loader.js, which imports every kernel's tables.

import { checkDevice } from "../device.js";
import { pipelineConstants } from "./constants.js";
import { dev } from "./dev.js";
import { once } from "./once.js";

export async function loadSource(kernel) {
  dev?.reloadOnChange(kernel);
  return kernel._readSource();
}

export async function loadShaderModule(device, kernel, { source } = {}) {
  if (source === undefined) dev?.reloadOnChange(kernel);
  const given = source === undefined ? undefined : kernel._readSource(source);
  return once(device, kernel.digest, async () =>
    device.createShaderModule({ label: kernel.kernel, code: given ?? (await kernel._readSource()) }),
  );
}

export async function loadPipeline(device, kernel, { constants, source } = {}) {
  if (kernel.stage !== "compute") {
    throw new TypeError(`${kernel.key} is a ${kernel.stage} entry point: use loadShaderModule`);
  }
  const values = pipelineConstants(kernel, constants);
  for (const { name, id, required } of kernel.overrides) {
    if (required && !Object.hasOwn(values, id ?? name)) {
      throw new TypeError(`${kernel.key} needs a value for the override ${name}`);
    }
  }
  checkDevice(device, kernel, constants);
  const module = await loadShaderModule(device, kernel, { source });
  return once(device, kernel.digest + JSON.stringify(values), async () => {
    const layout = kernel.bindGroupLayouts
      ? device.createPipelineLayout({
          bindGroupLayouts: kernel.getBindGroupLayouts(device),
          immediateSize: kernel.immediateBytes,
        })
      : "auto";
    const compute = { module, entryPoint: kernel.entry, constants: values };
    try {
      return await device.createComputePipelineAsync({ label: kernel.key, layout, compute });
    } catch (cause) {
      throw new Error(`This device refuses ${kernel.key}: ${cause.message}`, { cause });
    }
  });
}
