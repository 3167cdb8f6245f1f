"""Loads the operator of a package's folder."""

import os
from pathlib import Path

from wgslbuild.base.diagnostics import ConfigError
from wgslbuild.building.engines.engine import KINDS
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.project.config import CONFIG_NAME
from wgslbuild.inputs.project.options import Options
from wgslbuild.inputs.project.project import load_project
from wgslbuild.packages.folder import PackageFolder, find_folder
from wgslbuild.packages.package import Package
from wgslbuild.running.operators.device import shared_device
from wgslbuild.running.operators.operator import Operator


def load(path: str, project: str | None, engine: str) -> Operator:
    if engine != "auto" and engine not in KINDS:
        raise ConfigError(f"there is no engine {engine!r}", hint="choose auto, dawn or naga")
    folder = find_folder(Database(os.path.abspath(project or ".")), path)
    if not folder.is_published() and (root := project or _enclosing_project(folder)):
        db = Database(os.path.abspath(root))
        folder = PackageFolder(db, folder.path).in_project(load_project(db, Options(project=root)))
    return Operator(Package(folder), shared_device([engine] if engine in KINDS else list(KINDS)))


def _enclosing_project(folder: PackageFolder) -> str | None:
    """The nearest folder with a config, or else the one that holds the nearest `kernels`."""
    parents = Path(folder.path).parents
    roots = [parent for parent in parents if folder.files.type_of(str(parent / CONFIG_NAME))]
    roots += [parent.parent for parent in parents if parent.name == "kernels"]
    return str(roots[0]) if roots else None
