# These need the environment that `make test-flink` builds, and it names on_cluster.py itself.
collect_ignore = ["cluster.py", "kafka.py", "on_cluster.py"]
