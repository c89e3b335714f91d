"""How settled clusters meet, against plain definitions, and which of them are given up."""

import numpy as np
import pytest

from stratascan.valleys.membership.contacts import find_contacts
from stratascan.valleys.stages import _doubted


@pytest.fixture(scope="module")
def slabs(cloud):
    """Three slabs of the near groups, the far group, an empty cluster, and some background."""
    x = cloud.view[:, 0]
    labels = np.digitize(
        x, [*np.quantile(x, [0.1, 0.4]), x.mean() - x.std() / 3, x.mean() + x.std()]
    )
    labels = (labels - 1).astype(np.int32)
    return labels, *find_contacts(cloud, labels, np.bincount(labels[labels >= 0], minlength=5))


def test_a_rival_takes_most_of_the_links_that_leave(cloud, slabs):
    labels, rivals, features = slabs
    links, flux = cloud.links, np.zeros((6, 6))
    for point, own in enumerate(labels):
        for slot, overlap in enumerate(links.overlaps[point]):
            flux[own, labels[links.ends[point, slot]]] += links.strengths[slot, overlap]
    shares = flux[:3] / flux[:3].sum(axis=1, keepdims=True)
    np.fill_diagonal(shares, 0)
    assert rivals.tolist() == [*shares[:, :-1].argmax(axis=1), 3, 4]
    expected = {
        "contact": shares[:, :-1].max(axis=1),
        "all_contact": shares[:, :-1].sum(axis=1),
        "background_contact": shares[:, -1],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(features[name][:3], np.log(values + 1e-3), atol=1e-4)
    assert np.isfinite(list(features.values())).all()


def test_a_width_is_taken_on_the_line_to_the_rival(cloud, slabs):
    labels, rivals, features = slabs
    own, other = (cloud.view[labels == cluster] for cluster in (1, rivals[1]))
    own_trust, other_trust = (cloud.trust[labels == cluster] for cluster in (1, rivals[1]))
    way = np.average(other, 0, other_trust) - np.average(own, 0, own_trust)
    width = np.sqrt(np.cov(own @ way, aweights=own_trust, ddof=0)) / (way @ way)
    assert features["width_in_distance"][1] == pytest.approx(np.log(width), abs=1e-4)


def test_of_two_doubtful_pieces_only_the_lesser_goes_at_once():
    f1, foremost = np.array([0.6, 0.5, 0.9, 0.01]), np.array([0.1, 0.05, 1, 1])
    assert _doubted(f1, foremost, np.array([1, 0, 2, 2]), 0.2).tolist() == [
        False,
        True,
        False,
        True,
    ]
