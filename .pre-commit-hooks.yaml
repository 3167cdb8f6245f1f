- id: wgslbuild
  name: wgslbuild
  description: Validate the project's kernels, and fail if its digests or pins are stale.
  entry: wgslbuild build --check --engine dawn
  language: python
  # A deleted kernel makes the digests stale too, and matches no file pattern.
  always_run: true
  pass_filenames: false

- id: wgslbuild-check
  name: wgslbuild check
  description: Validate the staged WGSL files, each by itself. It needs no project.
  entry: wgslbuild check --engine dawn
  language: python
  files: (?i)\.wgsl$
  require_serial: true
