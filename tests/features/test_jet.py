import numpy as np
from scipy import ndimage
from skimage.filters import gabor_kernel

from matrec_dist.features import jet
from matrec_dist.features.image import Image
from tests.helpers import texture


def test_jets_equal_scikit_images_gabor_filters():
    image, responses = Image(texture("grain", 1, (50, 57))), []
    rows, columns = image.grid(5).T
    for sigma, radius in zip(jet.SIGMAS, jet.RADII, strict=True):
        bank = []
        for turn in [None, *range(8)]:
            frequency = 0 if turn is None else 1 / (jet.WAVELENGTH * sigma)
            kernel = gabor_kernel(frequency, (turn or 0) * np.pi / 8, sigma_x=sigma, sigma_y=sigma, n_stds=30)
            y, x = np.array(kernel.shape) // 2
            bank.append(kernel[y - radius : y + radius + 1, x - radius : x + radius + 1])
        gauss = bank[0].real / bank[0].real.sum()
        for kernel in [*np.real(bank[1:]), *np.imag(bank[1:])]:
            kernel = kernel - gauss * kernel.sum()
            responses.append(ndimage.correlate(image.grey, kernel / abs(kernel).sum(), mode="mirror")[rows, columns])
    values = np.stack(responses, axis=1)
    norms = np.linalg.norm(values, axis=1, keepdims=True)
    np.testing.assert_allclose(jet.jet(image).values, values * np.log1p(norms / jet.WEBER) / norms, atol=2e-4)
