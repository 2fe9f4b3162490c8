"""A replay's report groups flagged sessions, in bounded memory, and counts what it leaves out."""

from rich.console import Console

from streamphi.core.values import Alert
from streamphi.reports.sessions import session_report
from streamphi.reports.tallies import COUNTED, LISTED, SessionTally
from streamphi.views.terminal import lines
from tests.cli.replaying import report, written


def alert(signature, key, seq=1, state="raised"):
    said = f"[bold]lacks\x1b {signature}"
    return Alert(kind="session", state=state, seq=seq, key=key, signature=signature, message=said)


def test_sessions_are_grouped_and_users_text_stays_text():
    tally = SessionTally()
    for seq, signature in enumerate("abbbb"):
        tally.add(alert(signature, f"[red]k{seq}", seq))
    tally.add(alert("b", None, 9, "cleared"))
    tally.add(Alert(kind="unusual", state="raised", seq=9, key="k"))
    sessions = tally.report(judged=50, still_open=7)
    groups = [(g.signature, g.count, g.first_seq, g.last_seq) for g in sessions.signatures]
    assert groups == [("b", 4, 1, 4), ("a", 1, 0, 0)]
    assert [(each.signature, each.seq) for each in sessions.admitted] == [("b", 9)]
    console = Console(width=80)
    with console.capture() as printed:
        console.print(lines(session_report(sessions, 10)))
    for part in (
        "50 judged, 5 flagged (10.0%), 7 still open",
        "[bold]lacks\\x1b b",
        "such as [red]k1, [red]k2, [red]k3",
        "new normal: 1 kind",
    ):
        assert part in printed.get()


def test_a_common_signature_that_comes_after_very_many_rare_ones_is_still_first():
    tally = SessionTally()
    for number in range(3 * COUNTED):
        tally.add(alert(str(number), "k", number))
        if number > 2 * COUNTED and number % 100 == 1:
            tally.add(alert("common", "k", number))
    sessions = tally.report(judged=10**6, still_open=0)
    assert (sessions.signatures[0].signature, sessions.signatures[0].count) == ("common", 100)
    assert (len(sessions.signatures), sessions.unlisted) == (LISTED, 3 * COUNTED - LISTED + 1)


def test_only_a_file_with_keys_has_sessions(tmp_path):
    file = written(tmp_path, "symbol,case\na,1\nb,2\nend,1\na,3\n")
    assert report(file)["sessions"] is None
    assert report(file, "--key", "case", "--set", 'end_symbols=["end"]')["sessions"]["open"] == 2


def test_control_mode_reports_no_sessions(tmp_path):
    table = written(tmp_path, "action,observation,reward,case\n" + "left,a,1,k\nright,b,0,k\n" * 5)
    control = ["--set", "mode=control", "--set", 'actions=["left", "right"]']
    assert report(table, "--key", "case", *control)["sessions"] is None


def test_the_report_says_what_limits_the_verdicts():
    sessions = SessionTally().report(judged=50, still_open=0)
    sessions.notes = ["Nearly every session differs."]
    console = Console(width=80)
    with console.capture() as printed:
        console.print(lines(session_report(sessions, 10)))
    assert "Nearly every session differs." in printed.get()
