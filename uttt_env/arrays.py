"""The type of every array in a signature. Docstrings give shapes and element types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

BYTES, BOOLS = np.dtype(np.int8), np.dtype(np.bool_)  # NumPy takes these faster than the types
