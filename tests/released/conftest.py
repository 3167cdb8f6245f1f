"""What release 0.1.0 promised. Only public interfaces are used here, and additions are allowed.

The files under stored/ were written by that release. Never write them again with a later one.
"""

import shutil

import pytest

from released.surface import HERE
from support.workspace import Workspace


def stored_project(folder):
    shutil.copytree(HERE / "stored" / "project", folder)
    return Workspace(folder)


@pytest.fixture
def project(tmp_path):
    return stored_project(tmp_path / "project")


@pytest.fixture(scope="package")
def built(tmp_path_factory):
    """The stored project after a build. Tests leave it as it is."""
    project = stored_project(tmp_path_factory.mktemp("built") / "project")
    assert project.build("--strict").status == 0
    return project
