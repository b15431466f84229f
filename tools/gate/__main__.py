import sys

from tools.gate.command import main

sys.exit(main())
