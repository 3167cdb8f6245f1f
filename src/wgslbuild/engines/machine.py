"""What decides whether this machine has an adapter, without starting a driver to ask.

The no-op shortcut uses this, so it imports next to nothing.
"""

import os

from wgslbuild.db.probe import signature

INSTALL_HINT = (
    "install a GPU driver, or a software one: 'apt install mesa-vulkan-drivers libvulkan1' "
    "on Debian and Ubuntu"
)

_VARIABLE_PREFIXES = ("VK_", "WGPU", "XDG_DATA", "XDG_CONFIG", "LD_LIBRARY", "__EGL", "MESA_")
_DRIVER_PATHS = (
    "/dev/dri",
    "/etc/ld.so.cache",
    "/etc/vulkan/icd.d",
    "/usr/local/share/vulkan/icd.d",
    "/usr/share/vulkan/icd.d",
    "~/.local/share/vulkan/icd.d",
)


def driver_variables() -> list[tuple[str, str]]:
    return sorted(each for each in os.environ.items() if each[0].startswith(_VARIABLE_PREFIXES))


def driver_paths() -> list[str]:
    """Places that change when a driver is installed or removed."""
    named = (os.environ.get(name, "") for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"))
    listed = (path for value in named for path in value.split(os.pathsep) if path)
    return [*map(os.path.expanduser, _DRIVER_PATHS), *listed]


def machine_fingerprint() -> str:
    return ascii((driver_variables(), [signature(path) for path in driver_paths()]))
