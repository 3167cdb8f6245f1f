/** The part of `FileSystemDirectoryHandle` that `save` uses. */
export interface Folder {
  getFileHandle(
    name: string,
    options: { create: true },
  ): Promise<{
    createWritable(): Promise<{ write(text: string): Promise<void>; close(): Promise<void> }>;
  }>;
}

export interface Recorder {
  /** Text by file name: each distinct module, and `variants.json` with their entries and constants. */
  files(): Promise<Record<string, string>>;
  /** Writes `files()` into a folder, such as one from `showDirectoryPicker()`. */
  save(folder: Folder): Promise<void>;
  /** Ends the recording and gives the device its own methods back. */
  stop(): void;
}

/** Records one device from now on, or every device if given `GPUDevice.prototype`. */
export function recordShaders(device: { createShaderModule(descriptor: never): unknown }): Recorder;

export interface CaptureRecorder {
  /** The files of a capture by path, once the device has finished what it was given. */
  files(): Promise<Record<string, string | Uint8Array>>;
  /** Writes `files()` into a `FileSystemDirectoryHandle`. */
  save(folder: Folder & { getDirectoryHandle(name: string, options: { create: true }): Promise<Folder> }): Promise<void>;
  stop(): void;
}

/**
 * Records every WebGPU call of this page or worker, for `wgslbuild test FOLDER`. Call it before the
 * device is requested. In Node, pass the `globals` of the `webgpu` package.
 */
export function recordCapture(scope?: object): CaptureRecorder;
