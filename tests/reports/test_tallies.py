"""The alerts that a replay keeps for its HTML report."""

from streamphi.core.values import Alert
from streamphi.reports.tallies import AlertTally


def test_it_counts_all_and_keeps_the_most_surprising_or_the_latest():
    tally = AlertTally()
    for seq in range(100):
        tally.add(Alert(kind="unusual", state="raised", seq=seq, surprise_bits=100.0 - seq))
        tally.add(Alert(kind="unusual", state="cleared", seq=seq))
        tally.add(Alert(kind="target", state="raised", seq=seq, target="ab"[seq % 2]))

    def kept(*group):
        alerts, raised = tally.kept(*group)
        return [alert.seq for alert in alerts], raised

    assert tally.counts == {"unusual": 100, "target": 100}
    assert kept("unusual") == (list(range(20)), 100)
    assert kept("target", "a") == (list(range(98, 78, -2)), 50)
    assert kept("silence") == ([], 0)
