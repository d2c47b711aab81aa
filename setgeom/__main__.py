"""`python -m setgeom`."""

import sys

from setgeom.cli import main

if __name__ == "__main__":
    sys.exit(main())
