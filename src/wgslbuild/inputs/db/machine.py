"""A fingerprint of whatever decides this machine's adapter, taken without starting a driver."""

import os

from wgslbuild.inputs.db.disk import Disk

_VARIABLE_PREFIXES = ("VK_", "WGPU", "XDG_DATA", "XDG_CONFIG", "LD_LIBRARY", "__EGL", "MESA_")
# These change when a driver is installed or removed.
_DRIVER_PATHS = (
    "/dev/dri",
    "/dev/nvidiactl",
    "/etc/ld.so.cache",
    "/etc/vulkan/icd.d",
    "/usr/local/share/vulkan/icd.d",
    "/usr/share/vulkan/icd.d",
    "~/.local/share/vulkan/icd.d",
    "/System/Library/CoreServices/SystemVersion.plist",  # macOS's drivers come with the system
    "$SYSTEMROOT/System32/DriverStore/FileRepository",
    "$SYSTEMROOT/System32/vulkan-1.dll",
)


def machine_fingerprint() -> str:
    variables = sorted(
        pair for pair in os.environ.items() if pair[0].startswith(_VARIABLE_PREFIXES)
    )
    named = (os.environ.get(name, "") for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"))
    paths = [path for value in named for path in value.split(os.pathsep) if path]
    paths += (os.path.expandvars(os.path.expanduser(path)) for path in _DRIVER_PATHS)
    return ascii((variables, list(map(Disk().stat, paths))))
