import pytest
import yaml

from sonoset.cards.publishing.licences import check_may_be_public, with_statements
from sonoset.cards.verification import verify
from sonoset.schemas import InputError
from sonoset.schemas.manifest import Credit, Provenance
from support.folders import checksums
from support.hub import WRITES

STATED = {"licences": ["CC-BY-4.0"], "attribution": "The Example Lab"}


def test_a_new_repository_is_private_and_stays_so(hub, publish, tiny_photos):
    assert publish(tiny_photos).is_private
    assert publish(tiny_photos, tag="v1.0.1", public=True, **STATED).is_private
    assert hub.repositories["lab/usct"].private


def test_a_public_repository_needs_the_flag(hub, publish, tiny_photos):
    hub.add_repository("lab/usct", private=False)
    with pytest.raises(InputError, match="needs --public"):
        publish(tiny_photos)
    assert not hub.count(*WRITES)


def test_so_does_one_that_someone_makes_in_the_meantime(hub, publish, tiny_photos):
    hub.fail("create", lambda: hub.add_repository("lab/usct", private=False))
    with pytest.raises(InputError, match="needs --public"):
        publish(tiny_photos)
    assert not hub.objects


@pytest.mark.parametrize(
    ("given", "cause"),
    [("licences", "12 photos have no attribution"), ("attribution", "no licence")],
)
def test_public_needs_a_licence_and_an_attribution(hub, publish, tiny_photos, given, cause):
    with pytest.raises(InputError, match=cause):
        publish(tiny_photos, public=True, **{given: STATED[given]})
    assert not hub.requests


def test_statements_are_published_and_leave_the_folder_alone(
    hub, publish, tiny_photos, monkeypatch
):
    before = checksums(tiny_photos)
    assert not publish(tiny_photos, public=True, **STATED).is_private
    assert checksums(tiny_photos) == before
    for name in ("README.md", "photos/README.md"):
        card = hub.repositories["lab/usct"].files("v1.0.0")[name].decode()
        assert yaml.safe_load(card.split("---\n")[1])["license"] == "cc-by-4.0"
        assert "stated by the publisher" in card
        assert "The Example Lab" in card
    assert publish(tiny_photos, public=True, **STATED).was_published_before
    with pytest.raises(InputError, match="never moved"):
        publish(tiny_photos, public=True, **STATED | {"licences": ["mit"]})
    monkeypatch.delenv("HF_TOKEN")
    assert verify("lab/usct@v1.0.0").rows == 20


def test_an_attribution_stays_text(hub, publish, tiny_photos):
    publish(tiny_photos, attribution="<b>A</b>\n---\nlicense: mit\n[b](c) {{ 1 + 1 }}")
    for name in ("README.md", "photos/README.md"):
        card = hub.repositories["lab/usct"].files()[name].decode()
        assert "license: mit" in card
        assert not any(markup in card for markup in ("<b>", "\nlicense: mit", "[b](c)"))


def test_a_licence_that_the_hub_does_not_know_is_explained(hub, publish, tiny_photos):
    with pytest.raises(InputError, match=r"The Hub refused the card.*license"):
        publish(tiny_photos, licences=["cc-by-9.0"])
    assert not hub.repositories["lab/usct"].tags


def test_each_source_needs_its_own_statement():
    credits = (Credit(name="BUSI"), Credit(name="Clinic"), Credit(name="Audit", licence="mit"))
    provenance = Provenance(credits=credits)
    for wrong in (["mit"], ["audit=cc0-1.0"], ["busi=unknown"], ["busi=CC BY"], ["busi="]):
        with pytest.raises(InputError, match="--licence"):
            with_statements(provenance, wrong, None)
    with pytest.raises(InputError, match="'Clinic'"):
        check_may_be_public(with_statements(provenance, ["busi=other"], None))
    stated = with_statements(provenance, ["clinic=cc0-1.0", "busi=other"], None)
    assert [credit.licence for credit in stated.credits] == ["other", "cc0-1.0", "mit"]


def test_a_dataset_without_credits_has_no_licence():
    with pytest.raises(InputError, match="no licence"):
        check_may_be_public(Provenance())
    stated = with_statements(Provenance(), ["mit"], None)
    check_may_be_public(stated)
    with pytest.raises(InputError, match="every source has one"):
        with_statements(stated, ["cc0-1.0"], None)
