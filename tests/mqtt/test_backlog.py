"""When a backlog is over, against a simulated broker and clock."""

from types import SimpleNamespace

import pytest

from streamphi.mqtt import ConnectionStatus, backlog


class Simulated:
    def __init__(self, monkeypatch):
        self.now, self.pings, self.session_present = 1e9, [], True
        monkeypatch.setattr(backlog, "time", SimpleNamespace(time=lambda: self.now))
        self.backlog = backlog.Backlog(ConnectionStatus())
        self.backlog.attach(self)

    def ping(self, answered):
        self.pings.append(answered)

    def second(self, messages, *, answers=True):
        self.now += 1
        self.backlog.received(self.now, [1] * messages)
        if answers and self.pings:
            self.pings.pop()()
        self.backlog.acknowledged(messages)
        self.backlog.check()
        return self.backlog.began is not None


@pytest.mark.parametrize("answers", [True, False], ids=["a full window", "a slow line"])
def test_a_backlog_lasts_until_the_broker_keeps_up_with_live_traffic(monkeypatch, answers):
    broker = Simulated(monkeypatch)
    assert all(broker.second(20, answers=answers) for _ in range(300))
    assert [broker.second(5) for _ in range(3)][-1] is False


def test_an_answer_that_waited_behind_messages_ends_no_backlog(monkeypatch):
    broker = Simulated(monkeypatch)
    broker.second(1000)
    assert all(broker.second(5, answers=second % 10 == 9) for second in range(300))
