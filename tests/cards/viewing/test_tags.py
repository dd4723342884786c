from types import SimpleNamespace

from sonoset.cards.viewing import tags
from sonoset.generators.readers.name_list import read_names


def test_any_source_and_tag_survive_their_file(tmp_path, monkeypatch):
    sources = ["a.png,", "b;", "# c.png", '"d".png', " e.png", "f, g.png", "<b>h</b>", "é/名.png"]
    ids = [f"train-{index:06d}" for index in range(len(sources))]
    tag = "../<i>bad</i> 100%\nnext"
    monkeypatch.setattr(tags, "tagged_rows", lambda _: {tag: ids})
    files = tags.TagFiles(tmp_path, "scans.tagged-")

    written = files.save(SimpleNamespace(values=lambda _: [ids, sources]))

    assert written[tag].parent == tmp_path
    assert read_names(written[tag]) == sorted(sources)
    assert files.read() == {tag: sorted(sources)}
