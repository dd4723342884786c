"""Whatever the order of files, additions and exclusions: no group in two folds, no row moved."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sonoset.generators.splits.scan_groups import Member, group_into_folds

IMAGES = st.lists(
    st.fixed_dictionaries(
        {
            "label": st.integers(0, 2),
            "patient": st.none() | st.integers(0, 12),
            "picture": st.integers(0, 40),
            "added": st.integers(0, 2),
            "excluded": st.integers(1, 8),
        }
    ),
    min_size=1,
    max_size=40,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(IMAGES, st.randoms(use_true_random=False))
def test_three_versions_never_part_a_patient_or_a_picture_and_never_move_a_row(images, random):
    folds, groups = {}, {}
    for version in range(3):
        old = random.sample(sorted(folds), len(folds))
        new = [index for index, image in enumerate(images) if image["added"] == version]
        order = old + random.sample(new, len(new))
        if not new:
            continue
        members = [
            Member(
                str(index),
                None
                if index in folds and images[index]["excluded"] <= version
                else images[index]["label"],
                tuple(
                    f"{kind} {key}"
                    for kind, key in (
                        ("patient", images[index]["patient"]),
                        ("group", groups.get(index)),
                    )
                    if key is not None
                ),
                folds.get(index),
            )
            for index in order
        ]
        pictures = [images[index]["picture"] for index in order]
        copies = [(a, b) for b in range(len(order)) for a in range(b) if pictures[a] == pictures[b]]
        found = group_into_folds(members, copies, np.random.default_rng(version))

        assert found.fold[: len(old)].tolist() == [folds[index] for index in old]
        assert not found.leaks
        for first, second in found.bridges.values():
            assert folds[order[first]] != folds[order[second]]
        for position, index in enumerate(order):
            if position not in found.bridges:
                folds[index] = int(found.fold[position])
                first = order[found.group[position]]
                groups.setdefault(index, groups.get(first, first))
        assert set(folds.values()) <= set(range(5))
        for key in ("patient", "picture"):
            pairs = {
                (images[i][key], fold) for i, fold in folds.items() if images[i][key] is not None
            }
            assert len(pairs) == len({value for value, _ in pairs})
