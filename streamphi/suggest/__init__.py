"""From a broker's messages to a config, without I/O (`docs/suggest.md`).

`hearing` keeps a bounded sample of each topic, `roles` and `findings` say what each field is,
`inputs` says how to read a useful one, `planning` and `wildcards` gather those into a few inputs,
and `writing` makes the TOML.
"""

from streamphi.suggest.hearing import Hearing
from streamphi.suggest.planning import Plan, plan
from streamphi.suggest.writing import config_text, left_out_lines

__all__ = ["Hearing", "Plan", "config_text", "left_out_lines", "plan"]
