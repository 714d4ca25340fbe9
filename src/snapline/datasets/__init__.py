"""The course's data sets."""

from snapline.datasets.fashion import FASHION_MNIST_CLASSES, fashion_mnist
from snapline.datasets.synthetic import gaussian_classes, noisy_sine

__all__ = ["FASHION_MNIST_CLASSES", "fashion_mnist", "gaussian_classes", "noisy_sine"]
