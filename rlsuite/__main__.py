import sys
from pathlib import Path

# `python -m` puts the working folder first, where any library's import could find a stray file.
if not sys.flags.safe_path and sys.path[0] == str(Path.cwd()):
    del sys.path[0]

from rlsuite.cli import main

main()
