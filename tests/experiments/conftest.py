import pytest

from tests.experiments.helpers import put_samples_in


@pytest.fixture(autouse=True)
def _samples(tmp_path, monkeypatch):
    put_samples_in(tmp_path)
    monkeypatch.chdir(tmp_path)
