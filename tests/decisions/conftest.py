import shutil
from pathlib import Path

import pytest

import rlsuite

SHOP = Path(__file__).parents[2] / "envs" / "shop.py"


@pytest.fixture(scope="session")
def shop():
    """Its figures in these tests are from linear programs and a forward pass, without rlsuite."""
    return rlsuite.MDP.from_env(rlsuite.make_env(SHOP))


@pytest.fixture
def shop_file(cli):
    return shutil.copy(SHOP, "shop.py")
