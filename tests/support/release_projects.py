"""Projects in git, their releases, and archives made again with something changed."""

import io
import os
import subprocess
import tarfile

import needs
from support.workspace import Workspace, kernel

STEM = "demo-1.2.0"
COMMIT_SECONDS = 1_700_000_000

_CONFIG = """name = "demo"
version = "1.2.0"
license = "MIT"

[kernel.fill]
template = "fill.wgsl.jinja"
matrix = { value = [1, 2] }
"""


def git(folder, *arguments):
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.com"}
        env[f"GIT_{role}_DATE"] = f"{COMMIT_SECONDS} +0000"
    command = [needs.program("git", "git"), "-C", folder, *arguments]
    return subprocess.run(command, env=env, check=True, capture_output=True).stdout.decode().strip()


def commit(workspace):
    """All but out/, which is left neither tracked nor ignored."""
    git(workspace.root, "init")
    git(workspace.root, "add", "--all", "--", ".", ":!out", ":!dist")
    git(workspace.root, "commit", "--message", "Change")


def built_project(folder):
    workspace = Workspace(folder)
    workspace.write("wgslbuild.toml", _CONFIG)
    workspace.write("LICENSE", "Anyone may\nuse this.\n")
    workspace.write("kernels/scale.wgsl", kernel())
    workspace.write(f"kernels/{'deep ' * 25}er/Ünï.wgsl", kernel("3.0"))
    workspace.write("templates/fill.wgsl.jinja", kernel("{{ value }}.5"))
    assert workspace.build().status == 0
    return workspace


def release(workspace, *arguments, engine="dawn", **options):
    return workspace.run("release", "--json", "--engine", engine, *arguments, **options)


def members(archive):
    """Each file's bytes, by its path under the top folder."""
    with tarfile.open(archive) as tar:
        return {each.name.partition("/")[2]: tar.extractfile(each).read() for each in tar}


def repack(path, files, extra=(), top=STEM, mode="w:gz"):
    """`extra` are `TarInfo`s with no data."""
    with tarfile.open(path, mode, **({"compresslevel": 1} if mode == "w:gz" else {})) as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
        for member in extra:
            tar.addfile(member)
    return path
