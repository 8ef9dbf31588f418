import sys

from crnlang.cli import main

sys.exit(main())
