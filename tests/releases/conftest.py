import shutil

import pytest

from support.release_projects import built_project, commit, release
from support.workspace import Workspace


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """A committed project with its release in dist/. Tests must not change it."""
    workspace = built_project(tmp_path_factory.mktemp("original"))
    commit(workspace)
    result = release(workspace)
    assert result.status == 0, result.out
    return workspace


@pytest.fixture
def project(original, tmp_path):
    """A copy of it that has not been released."""
    folder = tmp_path / "my projéct"
    shutil.copytree(original.root, folder, ignore=shutil.ignore_patterns("dist"))
    return Workspace(folder)


@pytest.fixture
def dist(original, tmp_path):
    return shutil.copytree(original.root / "dist", tmp_path / "down loads")
