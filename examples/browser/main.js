// Runs saxpy.wgsl and shows the result, again whenever the kernel is saved.

import { loadHotPipeline } from "../out/js/hot.js";
import { saxpy } from "../out/js/kernels.js";
import { requestDevice, runKernel } from "../out/js/runtime.js";

const [output] = document.getElementsByTagName("output");

async function main() {
  const device = await requestDevice(await navigator.gpu?.requestAdapter(), [saxpy]);
  const hot = await loadHotPipeline(device, saxpy, {
    constants: { WORKGROUP_SIZE: 128 },
    // Only without Vite: the address of `wgslbuild watch --serve`.
    server: new URLSearchParams(location.search).get("watcher") ?? undefined,
    onSwap: () => show().catch(showError),
  });

  async function show() {
    const x = new Float32Array([1, 2, 3, 4, 5]);
    const params = { count: x.length, a: 2, bounds: [0, 50] };
    const values = { params, x, y: x.map((value) => 10 * value) };
    const { y } = await runKernel(device, hot, values);
    output.textContent = y.join(", ");
  }
  await show();
}

function showError(error) {
  output.textContent = String(error);
}

main().catch(showError);
