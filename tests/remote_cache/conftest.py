import pytest

from support.sharing_server import nginx


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    for name in ("WGSLBUILD_CACHE_TOKEN", "WGSLBUILD_CACHE_READ_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def server(tmp_path, no_token):
    with nginx(tmp_path / "cache server") as started:
        yield started
