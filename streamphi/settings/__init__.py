"""File, environment and flags become frozen settings, validated once."""

from streamphi.settings.sources import SettingsError, load
from streamphi.settings.tables import Alerts, HomeAssistant, Http, Limits, Mqtt, Settings

__all__ = ["Alerts", "HomeAssistant", "Http", "Limits", "Mqtt", "Settings", "SettingsError", "load"]
