// Runs saxpy.wgsl and shows the result.

import { getKernel, loadPipeline, requestDevice } from "../out/js/index.js";

const WORKGROUP_SIZE = 128;

/** @param {number[]} x @param {number[]} y */
async function saxpy(x, y) {
  const kernel = getKernel("saxpy.wgsl#main");
  const device = await requestDevice(await navigator.gpu?.requestAdapter(), [kernel]);
  const pipeline = await loadPipeline(device, kernel, { constants: { WORKGROUP_SIZE } });

  /** @param {ArrayBuffer} bytes @param {number} usage */
  function upload(bytes, usage) {
    const size = bytes.byteLength;
    const buffer = device.createBuffer({ size, usage: usage | GPUBufferUsage.COPY_DST });
    device.queue.writeBuffer(buffer, 0, bytes);
    return buffer;
  }

  const params = kernel.structs.Params.pack({ count: x.length, a: 2, bounds: [0, 50] });
  const result = upload(
    kernel.bindings.y.pack(y),
    GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC,
  );
  const [bindGroup] = kernel.createBindGroups(device, {
    params: upload(params, GPUBufferUsage.UNIFORM),
    x: upload(kernel.bindings.x.pack(x), GPUBufferUsage.STORAGE),
    y: result,
  });
  const readback = upload(new ArrayBuffer(result.size), GPUBufferUsage.MAP_READ);

  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, bindGroup);
  pass.dispatchWorkgroups(Math.ceil(x.length / WORKGROUP_SIZE));
  pass.end();
  encoder.copyBufferToBuffer(result, 0, readback, 0, result.size);
  device.queue.submit([encoder.finish()]);

  await readback.mapAsync(GPUMapMode.READ);
  return kernel.bindings.y.unpack(readback.getMappedRange());
}

document.getElementsByTagName("output")[0].textContent = await saxpy(
  [1, 2, 3, 4, 5],
  [10, 20, 30, 40, 50],
).then((y) => y.join(", "), String);
