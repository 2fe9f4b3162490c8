"""A simulated packaging line. Some of its habits are rare, so they are found one by one.

They differ from each other, so merging states gains nothing and the least-Cost map is their tree.
"""

import random
from collections.abc import Iterator

HABITS: dict[tuple[str, ...], dict[str, float]] = {
    ("fill",): {"cap": 0.93, "jam": 0.07},
    ("cap",): {"label": 0.93, "reject": 0.07},
    ("label",): {"pack": 0.97, "jam": 0.03},
    ("pack",): {"fill": 0.92, "inspect": 0.08},
    ("reject",): {"inspect": 0.3, "fill": 0.7},
    ("jam",): {"clear": 1.0},
    ("restart",): {"fill": 0.7, "jam": 0.3},
    # What follows a clearing or an inspection depends on what led to it.
    ("jam", "clear"): {"restart": 0.92, "jam": 0.08},
    ("inspect", "clear"): {"fill": 1.0},
    ("reject", "inspect"): {"clear": 0.9, "fill": 0.1},
    ("pack", "inspect"): {"clear": 0.15, "fill": 0.85},
}
"""What follows each context, oldest event first. Exactly one context fits any past."""


def simulate(seed: int) -> Iterator[str]:
    """The line's events, without end.

    >>> from itertools import islice
    >>> list(islice(simulate(seed=1), 5))
    ['fill', 'cap', 'label', 'pack', 'fill']
    """
    chance = random.Random(seed)
    past: tuple[str, ...] = ("fill",)
    while True:
        yield past[-1]
        habit = next(HABITS[past[i:]] for i in range(len(past)) if past[i:] in HABITS)
        past = (past[-1], *chance.choices(list(habit), list(habit.values())))
