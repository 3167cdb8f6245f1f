import pytest

from support.lsp_client import Editor
from support.lsp_projects import write_project


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Editor(tmp_path_factory.mktemp("opened")) as editor:
        yield editor


@pytest.fixture
def editor(server, workspace):
    """One server serves a module's tests, each in a project of its own."""
    write_project(workspace)
    server.root = workspace.root
    yield server
    server.close_all()
