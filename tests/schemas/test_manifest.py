import json

import pytest

from sonoset.schemas import InputError
from sonoset.schemas.manifest import FORMAT_VERSION, read_manifest


@pytest.fixture
def edited(tiny_photos, tmp_path):
    def edit(change):
        fields = json.loads((tiny_photos / "manifest.json").read_text())
        change(fields)
        (tmp_path / "manifest.json").write_text(json.dumps(fields))
        return tmp_path / "manifest.json"

    return edit


def test_a_newer_format_says_to_upgrade(edited):
    path = edited(lambda fields: fields.update(format_version=FORMAT_VERSION + 1, novelty=1))
    with pytest.raises(InputError, match="Upgrade sonoset"):
        read_manifest(path)


@pytest.mark.parametrize("path", ["../x", "/etc/x", "data/../../x", "data\\..\\x", ".git/x", "a\n"])
def test_a_manifest_cannot_name_a_file_outside_its_folder(edited, path):
    with pytest.raises(InputError, match=r"shards\.0\.path"):
        read_manifest(edited(lambda fields: fields["shards"][0].update(path=path)))


@pytest.mark.parametrize("text", ["", "[]", '{"name": "a web app"}'])
def test_another_kind_of_file_is_refused(tmp_path, text):
    (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(InputError, match=r"manifest\.json"):
        read_manifest(tmp_path / "manifest.json")
