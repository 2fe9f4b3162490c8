# Makes this a repository of Home Assistant apps. The app is in deploy/home-assistant.
name: streamphi
