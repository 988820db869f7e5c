import pytest

from rlsuite.agents.tabular.tabular_agent import TabularAgent


@pytest.fixture
def plain_tables(monkeypatch):
    """Every tabular agent is `uncompiled`, where a run is too short to repay a compile."""
    monkeypatch.setattr(TabularAgent, "_compiles", False, raising=False)
