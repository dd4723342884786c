"""Which person each label volume belongs to."""

import re
from collections.abc import Iterable, Mapping

from scipy.cluster.hierarchy import DisjointSet

_SIDE = re.compile(
    r"""(?i: (?<![a-z]) (left|right|lt|rt|lb|rb|l|r) (?![a-z]) )
    | (?i: (left|right) (?=breast) | (?<=breast) (left|right) )
    | (Left|Right) (?![a-z]) | (?<=[a-z]) [LR] (?![A-Za-z])
    """,
    re.VERBOSE,
)


def subject_of(stem: str) -> str:
    """A volume's name, given without its suffix, less any word for left or right."""
    parts = (
        re.sub(r"[\s_.()-]+", "_", part).strip("_") for part in _SIDE.sub("_", stem).split("/")
    )
    return "/".join(filter(None, parts)) or "subject"


def identify_people(
    stems: Mapping[str, str], stated: Mapping[str, str], copies: Iterable[tuple[str, str]]
) -> dict[str, str]:
    """The person of each volume, by the volume's name.

    Two copies of a volume show that two names are one person, whose other breast may be stored
    under either name.
    """
    subjects = {name: stated.get(name) or subject_of(stem) for name, stem in stems.items()}
    people = DisjointSet(subjects.values())
    for first, second in copies:
        people.merge(subjects[first], subjects[second])
    return {name: people[subject] for name, subject in subjects.items()}
