"""A tournament among the rows of a table, which finds the one with the earliest `tick`.

`winners` is twice as long as the table, whose length is a power of two. Item 1 is the winner.
"""

from streamphi.core.kit.compiling import Array, helper


@helper
def _play(winners: Array, rows: Array, node: int) -> None:
    left, right = winners[2 * node], winners[2 * node + 1]
    winners[node] = left if rows[left].tick <= rows[right].tick else right


@helper
def set_tick(winners: Array, rows: Array, row: int, time: float) -> None:
    rows[row].tick, node = time, (len(rows) + row) // 2
    while node:
        _play(winners, rows, node)
        node //= 2


@helper
def play_all(winners: Array, rows: Array) -> None:
    for row in range(len(rows)):
        winners[len(rows) + row] = row
    for node in range(len(rows) - 1, 0, -1):
        _play(winners, rows, node)
