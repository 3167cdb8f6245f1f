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
