import sys

from sparsesense.cli import main

sys.exit(main())
