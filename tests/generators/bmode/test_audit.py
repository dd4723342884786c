import pytest

from sonoset.generators.bmode.audit import read_audit
from sonoset.schemas import InputError


def table(tmp_path, text):
    (tmp_path / "table.csv").write_text(text, encoding="utf-8")
    return tmp_path / "table.csv"


@pytest.mark.parametrize("delimiter", ";,")
def test_an_audit_gives_groups_and_flags(tmp_path, delimiter):
    text = "ID;Filename;Objection;Annotation\n{1&3&4};{x (1)&y (1)&y (9)};axilla;text&doppler\n"
    audit = read_audit(
        table(tmp_path, text.replace(";", delimiter)), ["x/x (1).png", "x/x (2).png", "y/y (1).png"]
    )
    assert (audit.pairs, audit.absent) == ([(0, 2)], 1)
    assert audit.flags == {
        "audit_objection": ["axilla", "", "axilla"],
        "audit_annotation": ["doppler&text", "", "doppler&text"],
    }


def test_the_audit_of_another_collection_is_refused(tmp_path):
    with pytest.raises(InputError, match="names none of the source's images"):
        read_audit(table(tmp_path, "Filename\n{x&y}"), ["a/1.png"])
