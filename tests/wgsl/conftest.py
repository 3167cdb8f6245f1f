import pytest

import needs
from support.wgsl_oracle import Oracle


@pytest.fixture(scope="module")
def dawn():
    oracle = Oracle("wgpudawn")
    yield oracle
    oracle.close()


@pytest.fixture(scope="module")
def naga():
    needs.adapter()
    oracle = Oracle("wgpu")
    yield oracle
    oracle.close()
