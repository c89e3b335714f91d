"""Knowing a latitude and its longitude by their names and ranges."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import product

import numpy as np

from stratascan.analysis.preparation.choosing.kinds import words_of
from stratascan.core.arrays import Floats

MOST_DEGREES = 90, 360  # Of a latitude and of a longitude.
_PLACE_WORDS = (
    (
        {"latitude", "latitud", "breitengrad", "lat", "glat"},
        {"longitude", "longitud", "längengrad", "lon", "long", "lng", "glon"},
    ),
    ({"dec", "de", "decl", "declination"}, {"ra"}),
)
_DIRECTIONS = {"y", "n", "s", "north", "south"}, {"x", "e", "w", "east", "west"}
# Errors, differences and motions along the two directions.
_NO_PLACE = re.compile(
    r"e|err(or)?|sd|std|sigma|delta|diff|offset|pm|acc(el(eration)?)?|g|vel(ocity)?|speed|force"
)


def place_words(name: str) -> list[str]:
    """Star catalogues run words together, as in ``RAJ2000`` and ``DEdeg``."""
    name = re.sub(r"(?i)right.?ascension", "ra", name)
    return words_of(re.sub(r"(?i)^_?(ra|dec?)(?=j\d|deg)", r"\1 ", name))


def find_places(samples: Mapping[str, Floats]) -> list[tuple[str, str]]:
    """Latitudes with their longitudes: names that differ only in that word, over degrees."""
    found: dict[tuple[object, ...], dict[int, str]] = defaultdict(dict)
    for (name, values), (system, pair) in product(samples.items(), enumerate(_PLACE_WORDS)):
        words = place_words(name)
        for known, direction, limit in zip(pair, _DIRECTIONS, MOST_DEGREES, strict=True):
            rest = [word for word in words if word not in known | direction]
            named = known.intersection(words) and not any(map(_NO_PLACE.fullmatch, rest))
            if named and np.sum(np.abs(values) <= limit) > 0.9 * len(values):
                found[system, *rest].setdefault(limit, name)
    return [(pair[90], pair[360]) for pair in found.values() if len(pair) == 2]
