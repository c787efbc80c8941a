"""Sets of nine cells, or nine boards, as 9-bit integers in reading order.

Each table has a row for each of the 512 sets.
"""

import numpy as np

FULL = 0b111_111_111

# Rows, then columns, then diagonals: `line-builder` depends on this order.
# An octal digit is one row of three, the top row last.
LINES = np.array([0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124], np.int16)

SINGLES = 1 << np.arange(9)  # the sets of one cell
_SETS = np.arange(FULL + 1)[:, None]

# MEMBERS[cells, k] is 1 if cell k is in the set, and `flags @ SINGLES` is the way back.
MEMBERS = ((_SETS & SINGLES) != 0).astype(np.int8)
SIZE = MEMBERS.sum(axis=1).astype(np.uint8)
# NTH[cells, n] is the set's nth lowest cell: a stable sort puts the members first, in order.
NTH = np.ascontiguousarray(np.argsort(-MEMBERS, kind="stable"), np.uint8)
HAS_LINE = ((_SETS & LINES) == LINES).any(axis=1)

_has_line_with_cell = HAS_LINE[_SETS | SINGLES]
# The cells that would each give a set a line.
COMPLETING = (_has_line_with_cell @ SINGLES).astype(np.int16)
