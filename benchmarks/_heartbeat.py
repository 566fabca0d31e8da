"""This script runs `orca-daemon` with a timer on its event loop, and notes each time that the timer fires late.

The first argument is the file for the notes. Each line has the monotonic time and the delay in seconds. If
`STALL_STACKS` is set to a number of seconds, the script also prints the loop's stack whenever the delay is longer.
"""

import asyncio
import os
import sys
import threading
from itertools import islice
from time import monotonic, sleep
from traceback import walk_stack

from orca_daemon.cli import main

BEAT_SECONDS = 0.002

due = float("inf")


def beat() -> None:
    global due
    if (late := (now := monotonic()) - due) > BEAT_SECONDS:
        os.write(notes, f"{now} {late}\n".encode())
    due = now + BEAT_SECONDS
    asyncio.get_running_loop().call_later(BEAT_SECONDS, beat)


def print_stacks(limit: float) -> None:
    while True:
        sleep(0.01)
        if (late := monotonic() - due) > limit:
            stack = walk_stack(sys._current_frames()[threading.main_thread().ident or 0])
            places = (f"{os.path.basename(frame.f_code.co_filename)}:{line}" for frame, line in islice(stack, 12))
            print(f"{late * 1e3:.0f} ms", *places, file=sys.stderr)


def beating_loop() -> asyncio.AbstractEventLoop:
    loop = new_loop()
    loop.call_soon(beat)
    return loop


if __name__ == "__main__":
    notes = os.open(sys.argv.pop(1), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    new_loop, asyncio.events.new_event_loop = asyncio.events.new_event_loop, beating_loop
    if seconds := os.environ.get("STALL_STACKS"):
        threading.Thread(target=print_stacks, args=(float(seconds),), daemon=True).start()
    main()
