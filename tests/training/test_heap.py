import platform
import subprocess
import sys

import pytest

# Prints the page faults of making arrays that have been made and freed before.
REPEAT = """
import resource, sys
from deep_speech.training.heap import keep_freed_memory

if sys.argv[1] == "kept":
    keep_freed_memory()
for _ in range(3):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    arrays = [b"x" * (1 << 20) for _ in range(100)]
    del arrays
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other C libraries are left as they are")
def test_freed_pages_are_not_faulted_in_again():
    usual, kept = (
        int(subprocess.check_output([sys.executable, "-c", REPEAT, way])) for way in ("usual", "kept")
    )
    assert kept < usual / 10
