"""How well stated probabilities matched what happened."""

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.values import CalibrationBin


def calibration(table: Array) -> tuple[float, list[CalibrationBin]]:
    """The mean gap between forecast and outcome, weighted by bin, and the bins in use."""
    error = np.abs(table[:, 1] - table[:, 2]).sum() / max(table[:, 0].sum(), 1)
    bins = [CalibrationBin(int(n), p / n, true / n) for n, p, true in table.tolist() if n]
    return float(error), bins
