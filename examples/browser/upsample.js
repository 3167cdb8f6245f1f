// Runs the Upsample operator on as many squares as the user asks for.

import { com_example_Upsample as upsample } from "../out/js/operators.js";
import { requestDevice, runOperator } from "../out/js/runtime.js";

const field = document.getElementById("length");
const result = document.getElementById("upsampled");

async function main() {
  const device = await requestDevice(await navigator.gpu?.requestAdapter(), [upsample]);

  async function show() {
    const length = Number(field.value);
    const data = Float32Array.from({ length }, (_, i) => i * i);
    const { y } = await runOperator(device, upsample, { x: { data, shape: [length] } });
    if (length === Number(field.value)) result.textContent = y.data.join(", ");
  }
  field.addEventListener("input", () => show().catch(showError));
  await show();
}

function showError(error) {
  result.textContent = String(error);
}

main().catch(showError);
