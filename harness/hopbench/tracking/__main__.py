"""`python -m hopbench.tracking`."""

import sys

from hopbench.tracking.entry_point import main
from hopsampler.errors import HopbenchError

try:
    main()
except HopbenchError as error:
    sys.exit(str(error))
