import pytest

from tests.experiments.helpers import put_samples_in


@pytest.fixture(autouse=True)
def _samples(tmp_path, monkeypatch):
    put_samples_in(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_plots(monkeypatch):
    """For a command, which has no flag to leave them out."""
    monkeypatch.setattr("rlsuite.experiments.plots.draw_all", lambda *_: [])
