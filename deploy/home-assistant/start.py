"""The start of the Home Assistant app: fetch the broker's login, suggest a config if none, and run.

Usage: start.py SUPERVISOR_URL DATA_FOLDER CONFIG_FOLDER
"""

import json
import os
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from typing import Any

STREAMPHI = [sys.executable, "-m", "streamphi"]
FIRST_PAUSE, LONGEST_PAUSE = 1, 60  # Seconds between two tries.


def broker_login(supervisor: str) -> dict[str, str]:
    """The settings for the broker that another app provides, as environment variables."""
    headers = {"Authorization": f"Bearer {os.environ['SUPERVISOR_TOKEN']}"}
    request = urllib.request.Request(f"{supervisor}/services/mqtt", headers=headers)
    pause = FIRST_PAUSE
    while True:
        try:
            with urllib.request.urlopen(request, timeout=10) as answer:
                service = json.load(answer)["data"]
            break
        except OSError as error:
            print(f"Waiting for an MQTT broker: install and start the Mosquitto app ({error})")
            pause = wait(pause)
    scheme = "mqtts" if service.get("ssl") else "mqtt"
    return {
        "STREAMPHI_MQTT_URL": f"{scheme}://{service['host']}:{service['port']}",
        "STREAMPHI_MQTT_USERNAME": service.get("username") or "",
        "STREAMPHI_MQTT_PASSWORD": service.get("password") or "",
    }


def write_first_config(config: Path, options: dict[str, Any]) -> None:
    """Listen until there is something to forecast. The file appears whole, or not at all."""
    command = [*STREAMPHI, "suggest", f"--seconds={options['listen_seconds']}"]
    command += ["--set=homeassistant.enabled=true"]
    command += [f"--topic={topic}" for topic in options["topics"]]
    print(f"There is no {config.name} yet. Use your devices while streamphi listens.")
    pause = FIRST_PAUSE
    while (suggested := subprocess.run(command, stdout=subprocess.PIPE)).returncode:
        print("No config was written, so streamphi will listen again.")
        pause = wait(pause)
    draft = config.with_suffix(".draft")
    draft.write_bytes(suggested.stdout)
    draft.replace(config)
    print(f"Wrote {config.name} in the app's config folder. Restart the app after you edit it.")


def wait(pause: int) -> int:
    """Sleep, and return the next pause."""
    time.sleep(pause)
    return min(2 * pause, LONGEST_PAUSE)


def main(supervisor: str, data_folder: str, config_folder: str) -> None:
    data = Path(data_folder)
    config = Path(config_folder) / "streamphi.toml"
    os.environ.update(broker_login(supervisor))
    if not config.exists():
        write_first_config(config, json.loads((data / "options.json").read_bytes()))
    command = [*STREAMPHI, "run", f"--config={config}", f"--state-dir={data / 'state'}"]
    os.execv(sys.executable, command)


if __name__ == "__main__":
    main(*sys.argv[1:])
