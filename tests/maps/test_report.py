import numpy as np
import pytest

from matrec_dist.report.measurements import measurements
from matrec_dist.tasks.pixels import tally


def test_the_report_compares_fractions_counts_and_sizes(pixel_run):
    truth = np.zeros((20, 50), np.uint8)
    truth[2:6, 2:6] = truth[10:14, 10:14] = 1
    predicted = truth.copy()
    predicted[18, 40] = 1
    scribbles = np.where(np.arange(20)[:, None] == 3, truth, 255).astype(np.uint8)

    measured = measurements(["matrix", "particle"], [tally(truth, predicted), tally(scribbles, predicted)])
    assert measured.counted == 1
    assert measured.rows[1][1:] == pytest.approx((36 / 1050, 37 / 1050, 0.0005, 2, 3))
    (_, true_sizes), (_, predicted_sizes) = measured.sizes[0].series
    assert [title.split()[0] for _, _, title in true_sizes] == ["0", "0", "0", "0", "2"]
    assert [title.split()[0] for _, _, title in predicted_sizes] == ["1", "0", "0", "0", "2"]
    assert "diameter in pixels" in (pixel_run / "report.html").read_text()
