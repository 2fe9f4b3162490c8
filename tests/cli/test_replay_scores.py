"""The report's scores are those of the predictions that were published. Simulated data."""

import json
import math
import subprocess
import sys

import pytest

from tests.core.test_true_figures import batched_decisions


def replayed(folder, events, *options):
    file = folder / "cases.csv"
    file.write_text("case,symbol\n" + "".join(f"{e.key},{e.symbol}\n" for e in events))
    command = [sys.executable, "-m", "streamphi", "replay", file, "--key", "case", "--json"]
    return json.loads(subprocess.run([*command, *options], capture_output=True, check=True).stdout)


def test_the_scores_can_be_worked_out_from_the_predictions(tmp_path):
    lines, published, pairs = tmp_path / "predictions.jsonl", {}, []
    report = replayed(tmp_path, batched_decisions(), "--predictions", lines)
    for prediction in map(json.loads, lines.read_text().splitlines()):
        if before := published.get(prediction["key"]):
            pairs.append((before, prediction["symbol"]))
        published[prediction["key"]] = prediction
    chances = [before["probabilities"].get(came, before["novel"]) for before, came in pairs]
    hits = sum(before["next"] == came for before, came in pairs)
    stated = sum(before["probabilities"][before["next"]] for before, _ in pairs)
    assert (report["events"], report["scored"]) == (3600, len(pairs))
    assert report["accuracy"] == pytest.approx(hits / len(pairs)) and report["accuracy"] < 0.85
    assert report["log_loss_bits"] == pytest.approx(-sum(map(math.log2, chances)) / len(pairs))
    assert sum(b["count"] * b["predicted"] for b in report["calibration"]) == pytest.approx(stated)


def test_keys_with_one_event_each_have_no_scores(tmp_path):
    report = replayed(tmp_path, [*batched_decisions()][:20])
    assert (report["scored"], report["accuracy"], report["log_loss_bits"]) == (0, None, None)
    assert "second event" in report["unscored"]
