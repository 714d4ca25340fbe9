"""Names for the kinds of array that pass between the layers."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A NumPy array, a SciPy CSR array, or a view from `snapline.data.storage`.
Matrix: TypeAlias = Any
