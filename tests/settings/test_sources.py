import re

import pytest

from streamphi import ModelSettings
from streamphi.core.options import MachineTable, Pattern, Target
from streamphi.settings import (
    Alerts,
    HomeAssistant,
    Http,
    Limits,
    Mqtt,
    Settings,
    SettingsError,
    load,
)
from streamphi.settings.inputs import Input
from tests.e2e.servers import ROOT


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "a.toml").write_text(text, encoding="utf-8")
        return tmp_path / "a.toml"

    return write


def test_flags_win_over_the_environment_which_wins_over_the_file(config, monkeypatch):
    file = config('[mqtt]\nurl = "mqtt://file"\nclient_id = "file"\nprefix = "file"')
    monkeypatch.setenv("STREAMPHI_MQTT_URL", "mqtt://env")
    monkeypatch.setenv("STREAMPHI_MQTT__CLIENT_ID", "007")
    monkeypatch.setenv("STREAMPHI_MODEL_TOP", "2")
    monkeypatch.setenv("STREAMPHI_SERVICE_HOST", "as Kubernetes sets it")
    settings = load(file, broker="flag:1884")
    assert str(settings.mqtt.broker) == "mqtt://flag:1884"
    assert (settings.mqtt.client_id, settings.mqtt.prefix, settings.model.top) == ("007", "file", 2)


def test_streams_inherit_from_the_model_and_a_bare_set_wins_over_both(config):
    file = config(
        '[model]\nhorizon = 1\n[streams."plant/#"]\nmax_depth = 3\n'
        '[streams."plant/a"]\nmax_depth = 4\ntop = 9'
    )
    settings = load(file, ["top=2", "penalty=bic", 'candidates=["trees"]'])
    chosen = [settings.for_stream(name) for name in ("plant/a", "plant/b/c", "other")]
    assert [(s.max_depth, s.horizon, s.top) for s in chosen] == [(4, 1, 2), (3, 1, 2), (12, 1, 2)]
    assert all(s.timezone and s.penalty == "bic" and s.candidates == ("trees",) for s in chosen)


def test_paths_are_relative_to_the_file_which_may_come_from_notepad(config, tmp_path):
    (tmp_path / "pw").write_bytes(b"\xef\xbb\xbfs3cret \r\n")
    text = '\ufeffstate_dir = "here"\r\n[mqtt]\r\nusername = "u"\r\npassword_file = "pw"'
    settings = load(config(text))
    assert settings.state_dir == tmp_path / "here"
    assert settings.mqtt.login() == ("u", "s3cret ")


@pytest.mark.parametrize("password", ["12345", '"quoted"', "true", "[1]"])
def test_a_password_from_the_environment_stays_as_typed_and_hidden(monkeypatch, password):
    monkeypatch.setenv("STREAMPHI_MQTT_PASSWORD", password)
    settings = load(sets=["mqtt.username=u"])
    assert settings.mqtt.login() == ("u", password)
    assert password not in repr(settings.mqtt)


def test_a_password_in_the_url_is_never_shown():
    mqtt = load(broker="mqtts://u:s3%2Fcret@[::1]").mqtt
    assert (mqtt.login(), str(mqtt.broker)) == (("u", "s3/cret"), "mqtts://[::1]:8883")
    assert "s3" not in repr(mqtt)
    for url in ("mqtt://u:s3/cret@host", "mqtt://u:12/s3@host", "http://u:s3@host"):
        with pytest.raises(SettingsError, match=r"mqtt\.url: should be like") as caught:
            load(broker=url)
        assert "s3" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[model]\nmax_dept = 3", "model: unknown setting max_dept: did you mean max_depth?"),
        ("[model]\nmax_depth = 99", "model.max_depth: should be less than or equal to 64"),
        ('[streams.a]\npenalty = "aic"', "streams.a.penalty: should be 'sparse_bic', 'bic' or"),
        ('[inputs]\ntopic = "a"', "inputs: should be a list"),
        ('[[model.targets]]\nname = "t"', "model.targets[0].within: is needed"),
        ("mqtt = 3", "mqtt: should be a table"),
        ('[mqtt]\nclient_id = "a/#"', "mqtt.client_id: should be 1 to 128 characters"),
        ('[mqtt]\npassword = "x"', "mqtt: a password needs a username"),
        ('[mqtt]\nca_file = "absent.pem"', "mqtt.ca_file: should be a file that exists"),
        ('[mqtt]\nca_file = "a.toml"', "need a url that starts with mqtts://"),
        ('[http]\naddress = "localhost"', "http.address: should be a host and a port"),
        ("[model", "is not valid TOML"),
        ('state_dir = "~no-such-user"', "state_dir: begins with ~ and no known user"),
        ('[mqtt]\nca_file = "~no-such-user/a"', "ca_file: begins with ~ and no known user"),
    ],
)
def test_a_bad_setting_is_named_with_what_would_be_right(config, text, message):
    with pytest.raises(SettingsError, match=re.escape(message)) as caught:
        load(config(text))
    assert "\n" not in str(caught.value)


def test_a_flag_with_an_unknown_home_is_refused_too():
    with pytest.raises(SettingsError, match="state_dir: begins with ~"):
        load(state_dir="~no-such-user")


def test_the_docs_have_a_row_for_every_setting_and_for_no_other():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    sections = {part.split("\n")[0]: part for part in page.split("\n## ")}
    tables = {"mqtt": Mqtt, "http": Http, "limits": Limits, "homeassistant": HomeAssistant}
    tables |= {"alerts": Alerts, "model": ModelSettings}
    expected = {f"`[{name}]`": set(table.model_fields) for name, table in tables.items()}
    expected["Top level"] = Settings.model_fields.keys() - tables.keys()
    expected |= {"Targets": set(Target.model_fields), "Machines": set(MachineTable.model_fields)}
    expected["Patterns"] = set(Pattern.model_fields)
    for heading, names in expected.items():
        assert set(re.findall(r"^\| `(\w+)` \|", sections[heading], re.MULTILINE)) == names

    for name, table in tables.items():
        for field, info in table.model_fields.items():
            if type(info.default) in (int, str):
                row = re.search(
                    rf"^\| `{field}` \| (.*?) \|", sections[f"`[{name}]`"], re.MULTILINE
                )
                assert row[1].strip('`"').replace(",", "").split(" ")[0] == str(info.default)

    inputs = (ROOT / "docs/inputs.md").read_text(encoding="utf-8")
    assert [name for name in Input.model_fields if f"`{name}`" not in inputs] == []


def test_the_examples_in_the_docs_load(config):
    for name in ("settings", "operations"):
        page = (ROOT / f"docs/{name}.md").read_text(encoding="utf-8")
        examples = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
        assert examples
        for example in examples:
            load(config(re.sub(r'_file = ".*?"', '_file = "a.toml"', example)))


def test_alerts_alone_is_the_model_setting_and_with_a_dot_the_table(monkeypatch):
    monkeypatch.setenv("STREAMPHI_ALERTS_KEEP", "7d")
    settings = load(sets=['alerts=["silence"]', "alerts.alertmanager=am:9093/api/v2/alerts"])
    assert settings.model.alerts == ("silence",)
    assert (settings.alerts.keep, settings.alerts.alertmanager) == ("7d", "http://am:9093")
    with pytest.raises(SettingsError, match=r"^alerts.alertmanager: should be like"):
        load(sets=["alerts.alertmanager=ftp://ann:secret@am"])
