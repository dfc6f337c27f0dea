"""`python -m onnxlab`, for where the `onnxlab` command is not on the path."""

import sys

from onnxlab.cli import main

sys.exit(main())
