"""With this folder on PYTHONPATH, a process hangs just before it finishes its second shard.

So a job is certain to be unfinished, and to have work worth keeping, when its time runs out.
"""

import itertools
import os
import sys
import time
from pathlib import Path

_shards = itertools.count(1)


def _stall(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(".parquet") and next(_shards) == 2:
        Path(os.environ["STALLED_MARK"]).touch()
        time.sleep(3600)


sys.addaudithook(_stall)
