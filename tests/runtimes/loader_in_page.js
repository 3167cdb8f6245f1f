// Runs in the browser for test_loaders.py, which judges what it returns.

async (oddSource) => {
  const w = await import("/js/index.js");
  const adapter = () => navigator.gpu.requestAdapter();
  const [odd, wide, lanes, many, draw, handles] = w.getKernelKeys().map(w.getKernel);
  const device = await w.requestDevice(await adapter(), [odd, lanes, many]);
  const plain = await (await adapter()).requestDevice();
  const image = device.createTexture({ size: [3, 1], format: "rgba8unorm", usage: 4 }).createView();

  async function run(kernel, pipeline, resources) {
    const result = device.createBuffer({
      size: 4,
      usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC,
    });
    const copy = device.createBuffer({
      size: 4,
      usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST,
    });
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    kernel
      .createBindGroups(device, { result, ...resources })
      .forEach((g, i) => pass.setBindGroup(i, g));
    pass.dispatchWorkgroups(1);
    pass.end();
    encoder.copyBufferToBuffer(result, 0, copy, 0, 4);
    device.queue.submit([encoder.finish()]);
    await copy.mapAsync(GPUMapMode.READ);
    return kernel.bindings.result.unpack(copy.getMappedRange());
  }
  const load = (constants, on = device) => w.loadPipeline(on, odd, { constants });
  const message = async (f) => {
    try {
      await f();
      return "accepted";
    } catch (e) {
      return e.message;
    }
  };

  const [first, same] = await Promise.all([
    load({ VALUE: 5, DOUBLE: true }),
    load({ DOUBLE: 1, 7: 5 }),
  ]);
  const variant = await w.loadVariant(device, odd.kernel.slice(0, -5), "default");
  const described = new w.Kernel(await (await fetch("/entry.json")).json());
  const supplied = await w.loadPipeline(device, described, {
    constants: { VALUE: 1 },
    source: oddSource,
  });
  await w.loadPipeline(device, many);
  await w.loadPipeline(device, handles);
  await w.loadShaderModule(device, draw);

  w.setKernelBaseUrl("/edited");
  const edited = await message(() => w.loadPipeline(plain, wide));
  w.setKernelBaseUrl("/nowhere/");
  const absent = await message(() => w.loadPipeline(plain, wide));
  w.setKernelBaseUrl("/windows/");
  await w.loadPipeline(plain, wide, { constants: { N: 16 } });
  w.setKernelBaseUrl(null);

  return {
    results: [
      await run(odd, first, { image }),
      await run(variant.kernel, variant.pipeline, { image }),
      await run(odd, supplied, { image }),
      await run(lanes, await w.loadPipeline(device, lanes)),
    ],
    cached: [same, await load({ VALUE: 5 }), await load({ VALUE: 5, DOUBLE: true }, plain)].map(
      (each) => each === first,
    ),
    subgroups: [device, plain].map((each) => w.getCapabilities(each).hasSubgroups),
    edited,
    absent,
    feature: await message(() => w.loadPipeline(plain, lanes)),
    limit: await message(() => w.loadPipeline(plain, many)),
    "listed set": await message(() => w.loadPipeline(plain, wide, { constants: { N: 4096 } })),
    "unlisted set": await message(() => w.loadPipeline(plain, wide, { constants: { N: 5000 } })),
    adapter: await message(async () => w.requestDevice(await adapter(), [wide])),
    "no value": await message(() => load({})),
    typo: await message(() => load({ VALEU: 1 })),
    stage: await message(() => w.loadPipeline(device, draw)),
    "no resource": await message(() => lanes.createBindGroups(device, {})),
    "stray resource": await message(() => lanes.createBindGroups(device, { x: image })),
    "given source": await message(() => w.loadPipeline(plain, wide, { source: "" })),
  };
}
