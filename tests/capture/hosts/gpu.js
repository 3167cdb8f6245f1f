// A small host library, for pages, workers and Node.
export const U = { READ: 1, WRITE: 2, SRC: 4, DST: 8, UNIFORM: 64, STORAGE: 128, INDIRECT: 256 };
export const MAIN = "@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u)";
export const X = "@group(0) @binding(0) var<storage, read_write> x: array<f32>;\n";

export async function open(gpu = navigator.gpu, wanted = () => ({})) {
  const adapter = await gpu.requestAdapter();
  const device = await adapter.requestDevice(wanted(adapter));

  function buffer(data, usage = U.STORAGE | U.SRC, label = "") {
    const made = device.createBuffer({ size: data.byteLength, usage: usage | U.DST, label });
    device.queue.writeBuffer(made, 0, data);
    return made;
  }

  function submit(encode) {
    const encoder = device.createCommandEncoder();
    encode(encoder);
    device.queue.submit([encoder.finish()]);
  }

  function run(label, code, resources, { counts = 1, layout, offsets = [], constants, times = 1 } = {}) {
    const pipeline = device.createComputePipeline({
      layout: layout ? device.createPipelineLayout({ bindGroupLayouts: [layout] }) : "auto",
      compute: { module: device.createShaderModule({ label, code }), constants },
    });
    const entries = resources.map((given, binding) => ({
      binding,
      resource: given.mapAsync ? { buffer: given } : given,
    }));
    const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
    submit((encoder) => {
      const pass = encoder.beginComputePass({ label: "work" });
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group, new Uint32Array([7, ...offsets]), 1, offsets.length);
      for (let time = 0; time < times; time++) {
        if (counts.mapAsync) pass.dispatchWorkgroupsIndirect(counts, 4);
        else pass.dispatchWorkgroups(counts);
      }
      pass.end();
    });
  }

  async function read(source) {
    const staging = device.createBuffer({ size: source.size, usage: U.READ | U.DST });
    submit((encoder) => encoder.copyBufferToBuffer(source, 0, staging, 0, source.size));
    await staging.mapAsync(1);
    return [...new Float32Array(staging.getMappedRange())];
  }

  return { adapter, device, buffer, submit, run, read };
}

export const floats = (length, value = (index) => index) => Float32Array.from({ length }, (_, i) => value(i));
