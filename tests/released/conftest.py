"""What the releases promised. Only public interfaces are used here, and additions are allowed.

Under stored/, the release 8a121ed wrote the files named `second`, and ab69a4a the others. Never
write them again with a later one.
"""

import shutil

import pytest

from released.surface import HERE
from support.workspace import Workspace


def stored_project(folder, name="project"):
    shutil.copytree(HERE / "stored" / name, folder)
    return Workspace(folder)


@pytest.fixture
def project(tmp_path):
    return stored_project(tmp_path / "project")


@pytest.fixture
def second(tmp_path):
    return stored_project(tmp_path / "second", "second")


@pytest.fixture(scope="package")
def built(tmp_path_factory):
    """The stored project after a build. Tests leave it as it is."""
    project = stored_project(tmp_path_factory.mktemp("built") / "project")
    assert project.build("--strict").status == 0
    return project
