import pytest

from support.commands import only_error, sonoset
from support.hub import WRITES, loopback_hub


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with loopback_hub(tmp_path / "home", monkeypatch) as hub:
        yield hub


def test_publishing_and_verifying_the_published_version(hub, tiny_photos):
    command = ("publish", tiny_photos, "lab/usct", "--tag", "v1.0.0", "--sample", 0)
    assert "--licence ID" in only_error(sonoset(*command, "--public"))

    foretold = sonoset(*command, "--dry-run")
    assert "upload photos/manifest.json" in foretold.stdout, foretold.stderr
    assert not hub.count(*WRITES)

    published = sonoset(*command, ranks=2)
    assert "Published lab/usct:photos@v1.0.0 in a new private" in published.stdout, published.stderr
    assert hub.count("commit") == 1

    hub.requests.clear()
    verified = sonoset("verify", "lab/usct@v1.0.0", "--sample", 3, ranks=2)
    assert "3 of 20 re-solved" in verified.stdout, verified.stderr
    assert hub.count("info") == 1, "only the root asks the Hub"
