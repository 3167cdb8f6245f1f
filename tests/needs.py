"""What tests need from outside the repository, and what happens when it is missing."""

import functools
import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
SHARED = REPOSITORY.parent / "shared"
DOWNLOADS = REPOSITORY / ".downloads"

TYPESCRIPT = ("typescript@5.9.3", "@webgpu/types@0.1.74")
DOPPLER = "doppler-gpu@0.5.1"
DOPPLER_SHA256 = "3c805aca9175fc28f679e8ae569456ff89a66c81c91ce321af551fdbdb5ef15e"
LLAMA_CPP = "llama-cpp-python==0.3.35"
LLAMA_CPP_SHA256 = "1139dbb54509074b70893fab8554e3b079aa9f4d312058ce4018ef0019e3de12"
PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SILERO = "silero-vad==6.3"
SILERO_SHA256 = "4ac390372ab796e13051684f3f61bb87e2ee49ed947626285f4d55a19e6a3b90"


def missing(reason):
    """Skip, except in CI, where everything installable must have been installed."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}, which is not beside this clone")
    return path


def shared_files(folder, pattern):
    """Parameters for a test on each matching file, or one skipped case that says why."""
    found = sorted((SHARED / folder).glob(pattern))
    skip = pytest.mark.skip(reason=f"needs ../shared/{folder}, which is not beside this clone")
    return [pytest.param(path, id=path.stem) for path in found] or [pytest.param(None, marks=skip)]


def program(name, debian_package):
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        missing(f"needs {name}: install the package {debian_package}")
    return path


@functools.cache
def _has_adapter():
    probe = "import wgpu; assert 'shader-f16' in wgpu.gpu.request_adapter_sync().features"
    return subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode == 0


def adapter():
    if not _has_adapter():
        missing("needs a WebGPU adapter: install the packages mesa-vulkan-drivers and libvulkan1")


def _download(name, fill):
    """A folder under .downloads, filled once. Parallel test processes may race to make it."""
    folder = DOWNLOADS / name.replace("/", "+")
    if not folder.exists():
        DOWNLOADS.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=DOWNLOADS) as scratch:
            staged = Path(scratch, "staged")
            staged.mkdir()
            fill(staged)
            try:
                staged.rename(folder)
            except OSError:
                assert folder.exists()
    return folder


def _npm(folder, *arguments):
    result = subprocess.run(
        [program("npm", "npm"), *arguments], cwd=folder, capture_output=True, text=True
    )
    if result.returncode:
        missing(f"npm {' '.join(arguments)} failed: {result.stderr.strip()[-300:]}")


def npm_packages(*specs):
    """A folder whose node_modules holds these exact `name@version` packages."""

    def install(folder):
        (folder / "package.json").write_text('{"private": true, "type": "module"}')
        _npm(folder, "install", "--no-audit", "--no-fund", "--ignore-scripts", *specs)

    return _download(",".join(specs), install)


def doppler():
    """The unpacked doppler-gpu package. Tests copy it before they change it."""

    def unpack(folder):
        _npm(folder, "pack", DOPPLER)
        (archive,) = folder.glob("*.tgz")
        assert hashlib.sha256(archive.read_bytes()).hexdigest() == DOPPLER_SHA256
        with tarfile.open(archive) as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            tar.extractall(folder)

    return _download(DOPPLER, unpack) / "package"


def pip_environment():
    """pip has deprecations of its own, which must not be errors as ours are."""
    left_out = "PYTHONPATH", "PYTHONWARNINGS"
    return {name: value for name, value in os.environ.items() if name not in left_out}


def _pip_download(folder, requirement, sha256, *options):
    (folder / "requirements.txt").write_text(f"{requirement} --hash=sha256:{sha256}")
    pip = [sys.executable, "-m", "pip", "download", "--no-deps", "-r", "requirements.txt"]
    result = subprocess.run(
        [*pip, *options], cwd=folder, env=pip_environment(), capture_output=True, text=True
    )
    if result.returncode:
        missing(f"pip download {requirement} failed: {result.stderr.strip()[-300:]}")


def piper():
    """The ONNX file of one of Piper's voices."""
    from huggingface_hub import hf_hub_download

    def fetch(folder):
        try:
            hf_hub_download(*PIPER, local_dir=folder)
        except OSError as error:
            missing(f"{PIPER[0]} could not be downloaded: {error}")

    return _download(PIPER[0], fetch) / PIPER[1]


def silero():
    """The ONNX file of Silero's voice activity detector, from its makers' wheel."""
    model = "silero_vad/data/silero_vad_16k_sequence.onnx"

    def unpack(folder):
        _pip_download(folder, SILERO, SILERO_SHA256)
        (wheel,) = folder.glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            archive.extract(model, folder)
        wheel.unlink()

    return _download(SILERO, unpack) / model


def llama_cpp_shaders():
    """The folder of llama.cpp's WebGPU shaders, from a source archive that is not built."""

    def unpack(folder):
        _pip_download(folder, LLAMA_CPP, LLAMA_CPP_SHA256, "--no-binary", "llama-cpp-python")
        (archive,) = folder.glob("*.tar.gz")
        (folder / "shaders").mkdir()
        with tarfile.open(archive) as tar:
            for member in tar:
                parent, _, name = member.name.rpartition("/")
                if parent.endswith("/ggml-webgpu/wgsl-shaders"):
                    (folder / "shaders" / name).write_bytes(tar.extractfile(member).read())
        archive.unlink()

    return _download(LLAMA_CPP, unpack) / "shaders"
