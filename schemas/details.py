"""The base of the facts that each kind of dataset records about its sources."""

from pydantic import ConfigDict

from .value import Value


class Details(Value):
    """Facts for the card, stored as `provenance.details`. Each kind adds its own fields.

    A field that released manifests lack needs a default, and the default must describe those
    datasets truthfully: a card is rendered again when its dataset is published.
    """

    stated_attribution: str | None = None
    """The name that the publisher gives to photos whose rows have no author."""


class UnknownDetails(Details):
    """The details of a kind that this process does not define. They are kept as they are."""

    model_config = ConfigDict(extra="allow")
