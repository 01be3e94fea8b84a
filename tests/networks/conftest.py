import pytest

from tests.networks.tiny import tiny_siglip


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    return tiny_siglip(tmp_path_factory.mktemp("network"))


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MATREC_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
