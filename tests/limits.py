"""A cap on memory, under which a reader that believes a header fails."""

import contextlib
import resource
import sys
from pathlib import Path

MORE_BYTES = 1 << 29


@contextlib.contextmanager
def memory_cap():
    """Let this process grow by half a GiB. Only Linux keeps to the limit."""
    earlier = resource.getrlimit(resource.RLIMIT_AS)
    if sys.platform == "linux" and earlier[0] == resource.RLIM_INFINITY:
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + MORE_BYTES, earlier[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, earlier)
