"""From topics to the few filters that cover them, and no topic that must stay out."""

from collections import defaultdict
from collections.abc import Iterable

Levels = tuple[str, ...]

_FLEET = 10  # So many topics that differ only in their first or last level are one kind of device.


def generalise(
    topics: Iterable[str], rivals: Iterable[str], last_is_name: bool, first_from: int = _FLEET
) -> list[str]:
    """Filters for `topics` that match none of `rivals`.

    With `last_is_name`, the last level names a reading, so its unheard siblings may be anything.
    The first level becomes a wildcard from `first_from` topics on.

    >>> generalise(["a/x/door", "a/y/door", "b/x/door", "b/y/door"], ["b/z/door"], True)
    ['a/+/door', 'b/x/door', 'b/y/door']
    """
    filters = {tuple(topic.split("/")) for topic in topics}
    barred = [tuple(rival.split("/")) for rival in rivals]
    blurred: dict[tuple[bool, ...], set[Levels]] = {}

    def is_safe(wider: Levels) -> bool:
        mask = tuple(level == "+" for level in wider)
        if mask not in blurred:
            blurred[mask] = {
                tuple("+" if wild else level for wild, level in zip(mask, rival, strict=True))
                for rival in barred
                if len(rival) == len(mask)
            }
        return wider not in blurred[mask]

    for index in reversed(range(max(map(len, filters), default=0))):
        alike = defaultdict(list)
        for levels in filters:
            if index < len(levels):
                alike[(*levels[:index], "+", *levels[index + 1 :])].append(levels)
        for wider, members in alike.items():
            least = _FLEET if last_is_name and index == len(wider) - 1 else 2
            if len(members) >= (least if index else first_from) and is_safe(wider):
                filters.difference_update(members)
                filters.add(wider)
    # A topic with no like at one level may still fall under a filter that others made.
    masks = {tuple(level == "+" for level in levels) for levels in filters}
    return sorted("/".join(f) for f in filters if not _covered(f, masks, filters))


def _covered(levels: Levels, masks: set[tuple[bool, ...]], filters: set[Levels]) -> bool:
    wider = (
        tuple("+" if wild else level for wild, level in zip(mask, levels, strict=True))
        for mask in masks
        if len(mask) == len(levels)
    )
    return any(other != levels and other in filters for other in wider)
