import pytest


@pytest.fixture
def plain(monkeypatch):
    """All rules run as Python, which is quicker than a compile for each world."""
    monkeypatch.setattr("numba.config.DISABLE_JIT", True)
