import pytest


@pytest.fixture(autouse=True, scope="package")
def _own_user_cache(tmp_path_factory):
    """Outside a project, a capture's results go into the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_CACHE_HOME", "LOCALAPPDATA"):
            patch.setenv(name, str(tmp_path_factory.mktemp("cache")))
        yield
