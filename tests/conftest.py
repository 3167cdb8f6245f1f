import os

import pytest

from support.workspace import Workspace

# Tests start the command hundreds of times; each start would otherwise compile it again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# As in this process, so that what a later Python removes is noticed now.
os.environ["PYTHONWARNINGS"] = "error::DeprecationWarning,error::PendingDeprecationWarning"
for name in ("FORCE_COLOR", "NO_COLOR", "GITHUB_ACTIONS", "SOURCE_DATE_EPOCH"):
    os.environ.pop(name, None)


@pytest.fixture
def workspace(tmp_path):
    """An empty project. The space and accent in its path are on purpose."""
    return Workspace(tmp_path / "my projéct")
