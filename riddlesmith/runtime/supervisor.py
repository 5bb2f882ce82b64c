"""Child processes that are restarted when they die and that exit with their parent."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

_PARENT_PID_VARIABLE = "RIDDLESMITH_SUPERVISED"
COMMANDS_VARIABLE = "RIDDLESMITH_SUPERVISOR_COMMANDS"
_STARTUP_SECONDS = 30  # A failure within this time would recur after a restart.
_SHUTDOWN_TIMEOUT_SECONDS = 8  # A worker needs up to 6 s to stop and requeue its jobs.


def exec_supervisor(commands: Sequence[Sequence[str]]) -> None:
    """Restart this process as the supervisor of `commands`, which frees Django's 100 MB."""
    if os.environ.pop(COMMANDS_VARIABLE, ""):  # An entry point other than cli.main restarted.
        sys.exit(supervise_commands(commands))
    sys.stdout.flush()
    os.execve(sys.executable, sys.orig_argv, os.environ | {COMMANDS_VARIABLE: json.dumps(commands)})


def supervise_commands(commands: Sequence[Sequence[str]]) -> int:
    """Keep management commands running as child processes until a termination signal arrives.

    Return 0, or the exit status of the first command if it fails during startup.
    """
    stop_event = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # nohup ignores SIGHUP.
        if signal_number != signal.SIGHUP or signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, lambda *_: stop_event.set())
    children = [spawn_module("riddlesmith", *command) for command in commands]
    first_child, startup_deadline = children[0], time.monotonic() + _STARTUP_SECONDS
    try:
        while not stop_event.wait(1):
            if (status := first_child.poll() or 0) > 0 and time.monotonic() < startup_deadline:
                return status
            for index, child in enumerate(children):
                if child.poll() is not None:
                    children[index] = spawn_module("riddlesmith", *commands[index])
        return 0
    finally:
        _terminate_processes(children)


def spawn_module(*arguments: str) -> subprocess.Popen[bytes]:
    """Start `python -m ARGUMENTS` as a child process with this process's import path."""
    variables = {_PARENT_PID_VARIABLE: str(os.getpid()), "PYTHONPATH": os.pathsep.join(sys.path)}
    # -P keeps a directory named `riddles` in the working directory from shadowing the package.
    command = [sys.executable, "-P", "-m", *arguments]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, env=os.environ | variables)


def _terminate_processes(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    """Send SIGTERM to the processes, and SIGKILL to those that outlast the shutdown timeout."""
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(0, deadline - time.monotonic()))
        process.kill()
        process.wait()


def exit_with_parent(parent_pid: int | None = None) -> None:
    """Exit when the parent process dies, so that its SIGKILL leaves no port or job occupied.

    Without `parent_pid`, this applies only to a process that `spawn_module` started.
    """

    def poll_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.3)
        os._exit(1)

    if parent_pid := parent_pid or int(os.environ.get(_PARENT_PID_VARIABLE) or 0):
        threading.Thread(target=poll_parent, daemon=True).start()
