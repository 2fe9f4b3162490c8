"""The requests `keys` and `label`, among a daemon's other work."""

import asyncio
import threading

from streamphi import Learner
from streamphi.core.pipeline import Pipeline


def has_label(learner, signature, normal):
    """Then giving it again changes nothing."""
    twin = Learner.restore(learner.snapshot())
    before = twin.snapshot()
    twin.label(signature, normal=normal)
    return twin.snapshot() == before


async def test_another_stream_goes_on_while_ten_thousand_keys_are_ranked(new_rig, monkeypatch):
    rig = await new_rig()
    for start in range(0, 10_000, 1000):
        await rig.feed("a", [{"symbol": "x", "key": start + n} for n in range(1000)])
    begun, released, predict = threading.Event(), threading.Event(), Pipeline.predict

    def held_up(pipeline, key):
        if key is not None:
            begun.set()
            assert released.wait(30)  # On the event loop, nobody could release it.
        return predict(pipeline, key)

    monkeypatch.setattr(Pipeline, "predict", held_up)
    asking = asyncio.create_task(rig.ask("keys", limit=2))
    assert await asyncio.to_thread(begun.wait, 30)
    rig.receive("b", "y")
    rig.pump.turn(lambda: 0.0)
    assert rig.connection.published["streamphi/predictions/b"]
    assert not asking.done()
    released.set()
    data = (await asking)["data"]
    assert (data["open"], len(data["keys"])) == (10_000, 2)


async def test_an_answer_that_could_not_be_sent_is_refused(new_rig):
    rig = await new_rig(limits={"outgoing_bytes": 2000})
    await rig.feed("a", [{"symbol": "x", "key": n} for n in range(50)])
    assert "outgoing_bytes" in (await rig.ask("keys"))["error"]
    assert (await rig.ask("keys", limit=1))["status"] == "ok"


async def test_labels_and_histories_last_through_sleep(new_rig):
    rig = await new_rig(requests=["label", "keys"])
    await rig.feed("a", [{"symbol": y, "key": "k"} for y in "xy"])
    await rig.sleep_all()
    assert (await rig.ask("label", signature="a" * 12, **{"as": "normal"}))["status"] == "ok"
    await rig.sleep_all()
    assert (await rig.ask("keys"))["data"]["keys"][0]["symbols"] == ["x", "y"]
    assert has_label(rig.registry.find("a").stream.learner, "a" * 12, normal=True)


async def test_a_label_past_the_limit_is_refused(new_rig):
    rig = await new_rig(requests=["label"])
    await rig.feed("a", "x")
    for n in range(9999):
        rig.registry.find("a").stream.learner.label(f"{n:012}", normal=True)
    answers = [await rig.ask("label", signature=y * 12, **{"as": "normal"}) for y in "aba"]
    assert [answer["status"] for answer in answers] == ["ok", "error", "ok"]
