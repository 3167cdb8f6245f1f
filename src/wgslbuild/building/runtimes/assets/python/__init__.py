"""This build's kernels for wgpu-py: typed packers, a checked loader, refs, registry and routing."""

from .catalog import KERNELS, get_kernel
from .device import DeviceError, check_device, get_capabilities, request_device
from .kernel import AnyKernel, Binding, BufferBinding, Kernel
from .kernel_ref import (
    KERNEL_REF_VERSION,
    build_kernel_ref_from_kernel_entry,
    build_legacy_kernel_ref_from_kernel_entry,
    get_kernel_ref_content_digest,
    is_kernel_ref_bound_to_kernel,
)
from .loader import (
    DigestError,
    load_pipeline,
    load_shader_module,
    load_source,
    load_variant,
    set_kernel_folder,
)
from .matcher import RoutingError, matches_rule, resolve_rule_value, select_by_rules
from .packing import Packer
from .registry import (
    clear_registry_cache,
    get_available_variants,
    get_operation,
    get_registry,
    get_variant,
    get_variant_names,
    is_variant_available,
    merge_bindings,
    resolve_kernel_config,
    set_registry_path,
)
from .routing import get_route, select_route
from .run import allocate, dispatch, read_back, run_kernel, upload
from .tuning import Tuned, pick_tuned

__all__ = [
    "KERNELS",
    "KERNEL_REF_VERSION",
    "AnyKernel",
    "Binding",
    "BufferBinding",
    "DeviceError",
    "DigestError",
    "Kernel",
    "Packer",
    "RoutingError",
    "Tuned",
    "allocate",
    "build_kernel_ref_from_kernel_entry",
    "build_legacy_kernel_ref_from_kernel_entry",
    "check_device",
    "clear_registry_cache",
    "dispatch",
    "get_available_variants",
    "get_capabilities",
    "get_kernel",
    "get_kernel_ref_content_digest",
    "get_operation",
    "get_registry",
    "get_route",
    "get_variant",
    "get_variant_names",
    "is_kernel_ref_bound_to_kernel",
    "is_variant_available",
    "load_pipeline",
    "load_shader_module",
    "load_source",
    "load_variant",
    "matches_rule",
    "merge_bindings",
    "pick_tuned",
    "read_back",
    "request_device",
    "resolve_kernel_config",
    "resolve_rule_value",
    "run_kernel",
    "select_by_rules",
    "select_route",
    "set_kernel_folder",
    "set_registry_path",
    "upload",
]
