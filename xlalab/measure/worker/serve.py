"""The worker's main loop."""

import contextlib
import importlib
import os
import pickle
import sys
from pathlib import Path

from xlalab import system
from xlalab.errors import XlalabError, one_line
from xlalab.measure.shipping import pickling
from xlalab.measure.shipping.stale import loaded_user_files
from xlalab.measure.timers.interface import VariantError
from xlalab.measure.worker import activity, messages


def main() -> None:
    parent, folder = sys.argv[1:]
    system.die_with_parent(int(parent))
    system.settle_allocator()
    activity.publish_to(Path(folder) / "board")
    requests, replies = messages.private_streams()

    modules_seen: set[int] = set()
    while (request := messages.receive(requests)) is not None:
        number, sys.path[:], folder, job = pickle.loads(request)
        with contextlib.suppress(OSError):
            os.chdir(folder)
        importlib.invalidate_caches()
        activity.announce(activity.Stage.IDLE)
        value = None
        error: Exception | None = None
        try:
            function, arguments = pickle.loads(job)
            value = function(*arguments)
        except (VariantError, messages.ChildDiedError) as failure:
            error = failure
        except (Exception, SystemExit) as failure:
            error = XlalabError(one_line(failure))
        activity.leave_if_stray()
        modules = set(map(id, list(sys.modules.values())))
        files, modules_seen = (None if modules == modules_seen else loaded_user_files()), modules
        messages.send(replies, pickling.dumps(messages.Reply(number, value, error, files)))
    os._exit(0)
