"""Creating a starter project from the files in `starter/`."""

from pathlib import Path

from wgslbuild.base.diagnostics import ConfigError
from wgslbuild.base.text import split_bom
from wgslbuild.base.writing import write_atomically
from wgslbuild.project.config import CONFIG_NAME

_STARTER = Path(__file__).with_name("starter")
_IGNORED = (b"/out/", b"/.wgslbuild/", b"/releases/", b"/wgslbuild-report.html")


def create_project(root: Path) -> list[str]:
    """Returns the files that it wrote. It replaces none of the user's."""
    sources = sorted(path for path in _STARTER.rglob("*") if path.is_file())
    names = [path.relative_to(_STARTER).as_posix() for path in sources]
    for name in sorted(names, key=lambda name: name != CONFIG_NAME):
        if (root / name).exists():
            hint = "run 'wgslbuild build' here, or 'wgslbuild init' in another folder"
            raise ConfigError("this file already exists", file=str(root / name), hint=hint)
    for name, source in zip(names, sources, strict=True):
        write_atomically(root / name, source.read_bytes())
    return [*names, *_ignore_outputs(root / ".gitignore")]


def _ignore_outputs(path: Path) -> list[str]:
    before = path.read_bytes() if path.is_file() else b""
    listed = {line.strip(b"/ ") for line in before.splitlines()}
    missing = [line for line in _IGNORED if line.strip(b"/") not in listed]
    if not missing or split_bom(before)[1] != "utf-8":
        return []
    end = b"\r\n" if b"\r\n" in before else b"\n"
    gap = end if before and not before.endswith(b"\n") else b""
    write_atomically(path, before + gap + end.join(missing) + end)
    return [path.name]
