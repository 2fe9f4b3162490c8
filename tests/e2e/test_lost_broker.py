"""The commands that listen keep what they heard when the broker goes away."""

import tomllib

from tests.e2e.servers import START_SECONDS, STREAMPHI, Server, clean_environment


def cut_off(broker, *args, after):
    """The exit status and output of a command whose broker stops once it has printed `after`."""
    command = Server()
    command.spawn([*STREAMPHI, *args, "--broker", broker.url], clean_environment())
    try:
        command.wait_log(after)
        broker.stop()
        status = command.process.wait(START_SECONDS)
    finally:
        command.kill()
    return status, command.log


def test_suggest_writes_a_config_from_what_it_heard(broker, client):
    client.publish("zigbee2mqtt/hall", {"occupancy": False}, retain=True)
    status, log = cut_off(broker, "suggest", "--seconds", "600", after="1 messages")
    assert status == 0 and f"Warning: lost the connection to {broker.url}" in log
    config = tomllib.loads(log[log.index("# Suggested") : log.rindex("Suggested ")])
    assert config["inputs"][0]["field"] == "occupancy"


def test_check_gives_its_totals_before_it_fails(broker, client):
    client.publish("streamphi/events/a", "on", retain=True)
    status, log = cut_off(broker, "check", after="skipped, retained")
    assert status == 2 and "Messages: 1." in log and "lost the connection" in log
