import pytest

from sonoset.schemas.licences import allows_derivatives, hub_licence_field, identify_licence


@pytest.mark.parametrize(
    ("written", "identifier", "allowed"),
    [
        ("https://creativecommons.org/licenses/by/2.0/", "cc-by-2.0", True),
        ("http://creativecommons.org/licenses/by-sa/2.0/deed.en", "cc-by-sa-2.0", True),
        ("https://creativecommons.org/licenses/by-sa/3.0/de/legalcode", "cc-by-sa-3.0-de", True),
        ("CC BY-NC 4.0", "cc-by-nc-4.0", True),
        ("cc-by", "cc-by", True),
        ("Creative Commons Attribution 4.0 International License", "cc-by-4.0", True),
        ("CC0", "cc0-1.0", True),
        ("https://creativecommons.org/publicdomain/zero/1.0/", "cc0-1.0", True),
        ("Public domain", "public-domain", True),
        ("MIT License", "mit", True),
        ("Apache 2.0", "apache-2.0", True),
        ("https://creativecommons.org/licenses/by-nd/2.0/", "cc-by-nd-2.0", False),
        ("CC BY-ND", "cc-by-nd", False),
        ("Creative Commons Attribution-NonCommercial-NoDerivs 3.0", "cc-by-nc-nd-3.0", False),
        ("Creative Commons Attribution 4.0 International (CC BY 4.0)", "cc-by-4.0", True),
        ("Attribution-NonCommercial 4.0 International (CC BY-NC 4.0)", "cc-by-nc-4.0", True),
        ("Creative Commons Attribution 4.0 International Public License", "cc-by-4.0", True),
        ("CC BY-SA 4.0 (https://creativecommons.org/licenses/by-sa/4.0/)", "cc-by-sa-4.0", True),
        ("https://creativecommons.org/licenses/by/4.0/?ref=chooser-v1", "cc-by-4.0", True),
        ("Licensed under CC-BY4.0.", "cc-by-4.0", True),
        ("CC BY 3.0 IGO", "cc-by-3.0-igo", True),
        ("CC0: Public Domain", "cc0-1.0", True),
        ("Creative Commons Zero v1.0 Universal", "cc0-1.0", True),
        ("The MIT License (MIT)", "mit", True),
        ("Apache License, Version 2.0", "apache-2.0", True),
        ("GPLv3", "gpl-3.0", True),
        ("ODbL-1.0", "odbl", True),
        ("Attribution-NoDerivatives 4.0 International (CC BY-ND 4.0)", "cc-by-nd-4.0", False),
        ("CC BY (ND)", "cc-by-nd", False),
        ("CC BY 4.0 (https://creativecommons.org/licenses/by-nd/4.0/)", "other", False),
        ("CC BY 4.0 (teaching only)", "other", False),
        ("CC BY 4.0: no", "other", False),
        ("Attribution", "other", False),
        ("All rights reserved", "other", False),
        ("CC BY 4.0 ND", "other", False),
        ("CC BY 4.0, but no derivatives", "other", False),
        ("not https://creativecommons.org/licenses/by/2.0/", "other", False),
        ("CC0 pending approval", "other", False),
        ("CC BY 9.0", "other", False),
        ("by permission", "other", False),
        ("", "other", False),
    ],
)
def test_a_licence_is_recognised_only_from_its_whole_text(written, identifier, allowed):
    assert identify_licence(written) == identifier
    assert allows_derivatives(identifier) == allowed


def test_a_missing_licence_allows_nothing():
    assert not any(map(allows_derivatives, (None, "", "unknown", "cc")))


def test_the_header_holds_only_what_the_hub_lists():
    assert hub_licence_field([]) == "unknown"
    assert hub_licence_field(["CC BY 4.0", "MIT", "Unknown"]) == ["cc-by-4.0", "mit", "unknown"]
    assert hub_licence_field(["cc-by-2.0"] * 2) == "cc-by-2.0"
    assert hub_licence_field(["cc-by-sa-2.0", "cc-by-nd-2.0"]) == "other"
    assert hub_licence_field([None, "cc-by-sa-2.0", "mit"]) == ["mit", "other", "unknown"]
