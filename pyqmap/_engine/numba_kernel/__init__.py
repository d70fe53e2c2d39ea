"""The numba backend: `csrc/kernel/`, file by file and function by function.

The C++ explains the algorithms. These twins read the same structs and do the same arithmetic in
the same order, so they give the same bits. `functions`, `pointers` and `vectors` supply what numba
lacks.
"""

from pyqmap._engine.numba_kernel.entries import NumbaKernels

KERNELS = NumbaKernels()
