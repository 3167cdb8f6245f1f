"""Real kernels parse and type in full, and reflection's word scan agrees with their trees."""

import random
import shutil
from dataclasses import replace

import pytest

import needs
from support.wgsl_generators import RandomProgram
from support.wgsl_typing import gaps, reached_in_tree
from wgslbuild.language.wgsl.module import Module
from wgslbuild.language.wgsl.program import analyse
from wgslbuild.packages.hub.planning.device import device_from_profile
from wgslbuild.packages.package import load_package
from wgslbuild.webgpu.device import DEFAULT_PROFILE

OPERATORS = sorted((needs.REPOSITORY / "kernels").glob("ai.onnx.*"))


def check(text, label):
    program = analyse(text)
    assert gaps(text, program) == [], label
    module = Module(text)
    assert list(module.nodes) == list(program.names.module_scope), label
    for name, declaration in module.declarations.items():
        if declaration.stage:
            assert set(module.reach(name)) == reached_in_tree(program.tree, name), label


def test_doppler():
    paths = list((needs.doppler() / "src/gpu/kernels").rglob("*.wgsl"))
    assert len(paths) == 238
    for path in paths:
        check(path.read_text(encoding="utf-8"), path)


def test_this_repositorys_kernels(workspace):
    packages = shutil.ignore_patterns("ai.onnx.*")
    for folder in ("kernels", "templates"):
        source = needs.REPOSITORY / folder
        shutil.copytree(source, workspace.root / folder, ignore=packages, dirs_exist_ok=True)
    shutil.copy(needs.REPOSITORY / "wgslbuild.toml", workspace.root)
    assert workspace.build().status == 0
    paths = list((workspace.root / "out/wgsl").rglob("*.wgsl"))
    assert len(paths) > 10
    for folder in ("examples/kernels", "src"):
        paths += (needs.REPOSITORY / folder).rglob("*.wgsl")
    for path in paths:
        check(path.read_text(encoding="utf-8"), path)


def operator_shaders(folder, cases_apart):
    """The WGSL of every eligible variant, for some of a package's test cases."""
    package = load_package(folder, needs.REPOSITORY / "templates")
    device = device_from_profile(replace(DEFAULT_PROFILE, features={"shader-f16", "subgroups"}))
    return {
        step.wgsl
        for case in package.tests.cases[::cases_apart]
        for variant in package.planner.select(case.request, device).eligible
        for step in package.planner.plan(case.request, device, variant).passes
    }


@pytest.mark.parametrize("folder", OPERATORS, ids=lambda folder: folder.name)
def test_this_repositorys_operators(folder):
    shaders = operator_shaders(folder, cases_apart=5)
    assert len(shaders) > 3
    for text in shaders:
        check(text, text)


def test_programs_full_of_shadowed_names():
    rng = random.Random(0)
    for _ in range(150):
        text = RandomProgram(rng).text
        check(text, text)
