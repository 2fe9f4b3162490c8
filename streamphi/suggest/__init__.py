"""From a broker's messages to a config, without I/O (`docs/suggest.md`).

| Step | Modules |
|---|---|
| Keep a bounded sample of each topic | `hearing`, `samples`, `announcements` |
| Say what each field is | `findings`, by `brands`, `recipes`, `roles` and `copies` |
| Say how to read a useful field | `steps`, then `homes`, or `workplaces` with `fleets` |
| Gather those into a few inputs | `planning`, `groups`, `wildcards` |
| Set up each stream | `streams`, `sessions` |
| Make the TOML | `writing`, `left_out`, `quoting` |
"""

from streamphi.suggest.hearing import Hearing
from streamphi.suggest.planning import Plan, plan
from streamphi.suggest.writing import config_text

__all__ = ["Hearing", "Plan", "config_text", "plan"]
