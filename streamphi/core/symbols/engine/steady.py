"""The blend's weight against the active map in a frozen stream.

While a stream learns, that weight follows whichever did better over the last few dozen events. A
frozen one would be stuck with the luck of its last moment, so it takes the best over the window.
"""

import numpy as np

from streamphi.core.symbols.engine.counting import Window

_WEIGHTS = np.array([0.001, 0.01, 0.03, *np.arange(1, 10) / 10, 0.97, 0.99, 0.999])
_FEWEST_EVENTS = 1024  # With fewer, both are still finding their feet.
_MOST_LEAD_BITS = 60.0


def steady_trust(window: Window, trust: float) -> float:
    """The fixed weight that would have given the least surprise, or `trust` in a young stream."""
    moments = window.moments[window.rows[:, 0] > 0]
    if len(moments) < _FEWEST_EVENTS:
        return trust
    lead = moments["active_bits"].astype(np.float64) - moments["blend_bits"]
    ratios = np.exp2(lead.clip(-_MOST_LEAD_BITS, _MOST_LEAD_BITS))
    return float(max(_WEIGHTS, key=lambda weight: np.log1p(weight * (ratios - 1)).sum()))
