"""``python -m pyqmap`` is the ``pyqmap`` command."""

import sys

from pyqmap._cli import main

if __name__ == "__main__":
    sys.exit(main())
