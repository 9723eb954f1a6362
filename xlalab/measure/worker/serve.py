"""The worker's main loop."""

import contextlib
import importlib
import os
import pickle
import sys
from pathlib import Path

from xlalab import system
from xlalab.errors import InputError, describe
from xlalab.measure.shipping import pickling
from xlalab.measure.shipping.stale import loaded_user_files
from xlalab.measure.worker import activity, messages


def main() -> None:
    parent, folder = sys.argv[1:]
    system.die_with_parent(int(parent))
    activity.publish_to(Path(folder) / "board")
    # The messages get descriptors of their own, so that a kernel's prints cannot corrupt them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)

    while (request := messages.receive(requests)) is not None:
        sys.path[:], folder, job = pickle.loads(request)
        with contextlib.suppress(OSError):
            os.chdir(folder)
        importlib.invalidate_caches()
        failure = None
        try:
            function, arguments = pickle.loads(job)
            for item in function(*arguments):
                messages.send(replies, pickling.dumps(("item", item)))
        except (Exception, SystemExit) as error:
            failure = (describe(error), isinstance(error, InputError))
        activity.announce(activity.Stage.IDLE)
        messages.send(replies, pickling.dumps(("end", (failure, loaded_user_files()))))
    os._exit(0)
