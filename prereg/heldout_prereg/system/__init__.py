"""All that differs between operating systems. No other package asks which one it runs on.

posix.py has each name with its meaning, macos.py what differs there, and windows_nt.py each name once more.
guard.py, meter.py and inside.py run in processes of their own, and import nothing of heldout.
"""

import sys
from pathlib import Path

if sys.platform == "win32":
    from heldout_prereg.system.windows_nt import *  # noqa: F403
elif sys.platform == "darwin":
    from heldout_prereg.system.macos import *  # noqa: F403
else:
    from heldout_prereg.system.posix import *  # noqa: F403

INSIDE_SCRIPT = Path(__file__).with_name("inside.py")
