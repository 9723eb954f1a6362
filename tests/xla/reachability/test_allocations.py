import json
import subprocess
import sys

from tests.matrix import slow
from tests.xla.reachability import failing_heap


@slow
def test_every_failed_allocation_raises_and_leaks_nothing():
    program = [sys.executable, failing_heap.__file__]
    done = subprocess.run(program, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    failed = json.loads(done.stdout)
    assert failed.pop("intervals") > 10  # two searches of 3, the depths, the map, scratch, and its blocks
    assert failed.pop("today") == 7  # 3 for the post-order, the map, its list of blocks, one block, the index
    # `old` and `new` make 3 for the post-order, 3 for the matrix, 20 rows, and 5 tables or 1.
    # Bits take the map, 3 for the post-order, and 4 blocks.
    assert failed == {"old": 31, "new": 27, "bits": 8, "path": 1, "ancestors": 1, "edit": 2, "diagram": 4}
