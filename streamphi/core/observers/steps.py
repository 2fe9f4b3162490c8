"""Events as an array, which is how an observer's kernels take them."""

from collections.abc import Sequence

from msgspec import Struct

from streamphi.core.kit.compiling import Array, layout

STEP = layout(
    seq="<i8",
    time="<f8",  # By its key's clock, which may be behind the stream's. NaN where it isn't known.
    now="<f8",  # By the stream's clock. In a batch the two are the same.
    surprise_bits="<f8",
    slot="<i8",
    symbol="<i8",  # Its code, or UNSEEN.
    state="<i8",  # 32 bits that stand for the active map's state after it, in any process.
    minute="<i8",  # Of the local week, from Monday 00:00, or -1 where the time isn't known.
    ends="<i8",  # Whether it closes its key. A later row may give the slot to another.
)


class Steps(Struct, gc=False):
    """Events that the model has scored and learnt, with no time between them in doubt.

    The arrays may be filled anew afterwards, so keep none of them.
    """

    rows: Array  # Of STEP.
    sides: Array  # [event, field]: the code of each side value, as 16 bits.
    keys: list[str | None]
    symbols: Sequence[str]
    frozen: bool
    matched: Array  # A bit for each of the settings' patterns that the event completes.
    progress: Array  # [event, pattern]: how many steps its key has matched since.
