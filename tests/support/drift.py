from wgslbuild.building.checks.drift import variant_drift


def check_drift(registry, modules):
    """Every variant's findings. `modules` holds the reflection of each kernel, by its path."""
    return [
        found
        for variant in registry.variants
        if variant.wgsl in modules
        for found in variant_drift(registry, variant, modules[variant.wgsl])
    ]
