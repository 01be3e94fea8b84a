import numpy as np
from scipy import ndimage

from matrec_dist.features import bank
from matrec_dist.features.token_grid import TokenGrid, token_grid
from tests.helpers import texture

BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16


def blur(plane):
    return ndimage.correlate1d(ndimage.correlate1d(plane, BINOMIAL, axis=0), BINOMIAL, axis=1)


def compressed(response):
    return response / np.sqrt(np.abs(response) + 0.004)


def shape_of(plane, y, x):
    near = plane[y - 1 : y + 2, x - 1 : x + 2]
    gradient = np.array([near[2, 1] - near[0, 1], near[1, 2] - near[1, 0]]) / 2
    twist = (near[0, 0] + near[2, 2] - near[0, 2] - near[2, 0]) / 4
    hessian = np.array([[np.diff(near[:, 1], 2)[0], twist], [twist, np.diff(near[1], 2)[0]]])
    least, greatest = np.linalg.eigvalsh(hessian)
    along = gradient @ hessian @ gradient / (gradient @ gradient) - (least + greatest) / 2
    return [near[1, 1], *compressed(np.array([np.hypot(*gradient), greatest, least, along]))]


def measures(rgb, points):
    return bank.measures_at([level.measure() for level in bank.pyramid(rgb, colour=True)], np.array(points))


def test_the_kernels_give_the_plain_formulas():
    rgb = texture("blobs", 0)
    grey, (y, x) = rgb @ [0.299, 0.587, 0.114] / 255, (40, 70)
    smooth = blur(grey)
    near = smooth[y - 2 : y + 3, x - 2 : x + 3]
    contrasts = [
        (grey - smooth)[y, x],
        blur(abs(grey - smooth))[y, x],
        near[2, 2] - near.min(),
        near.max() - near[2, 2],
    ]
    chroma = [blur(rgb @ mix / 255)[y, x] for mix in ([1, -1, 0], [0.5, 0.5, -1])]
    finest = [*shape_of(smooth, y, x), *shape_of(blur(blur(smooth)), y, x), *compressed(np.array(contrasts)), *chroma]
    expected = [*finest, *shape_of(blur(smooth[::2, ::2]), y // 2, x // 2)]
    np.testing.assert_allclose(measures(rgb, [(y, x)])[0, : len(expected)], expected, atol=5e-4)


def test_turning_the_image_changes_no_measure():
    rgb = texture("bands", 0, (385, 385))
    points = np.random.default_rng(0).integers(180, 205, (20, 2))
    turned = np.column_stack([384 - points[:, 1], points[:, 0]])
    np.testing.assert_allclose(measures(np.rot90(rgb).copy(), turned), measures(rgb, points), atol=1e-3)


def in_context(pixels, rows, columns):
    """Like a network's, each token depends on the whole window."""
    own = pixels.reshape(rows, 4, columns, 4, 3).mean(axis=(1, 3))
    return np.dstack([own, np.full((rows, columns), pixels.mean())]).astype(np.float32)


def test_windows_of_tokens_add_up_and_a_tile_gets_those_of_the_whole_image():
    rgb = texture("blobs", 0, (200, 300))
    whole = token_grid(rgb, in_context, pitch=4, stride=8)
    np.testing.assert_allclose(whole.values[..., :3], in_context(rgb, 50, 75)[..., :3], rtol=1e-5)
    for top, left in [(64, 64), (128, 256), (160, 224)]:
        window = rgb[top - 32 : top + 96, left - 32 : left + 96]
        rows, columns = range(32, min(96, window.shape[0])), range(32, min(96, window.shape[1]))
        tile = token_grid(window, in_context, 4, 8, (rows, columns)).along_rows(np.array(rows), np.array(columns))
        expected = whole.along_rows(np.array(rows) + top - 32, np.array(columns) + left - 32)
        np.testing.assert_allclose(tile, expected, rtol=1e-5)


def test_tokens_lie_at_the_middles_of_their_squares():
    grid = TokenGrid(np.arange(6, dtype=np.float32).reshape(2, 3, 1), pitch=10)
    assert grid.at(np.array([[4.5, 14.5], [9.5, 4.5], [99, 99]])).ravel().tolist() == [1, 1.5, 5]
    assert grid.along_rows(np.array([4.5, 9.5]), np.array([4.5, 14.5]))[:, 0].tolist() == [[0, 1], [1.5, 2.5]]
