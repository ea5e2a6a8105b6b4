"""A shell command as a black box."""

import contextlib
import logging
import math
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.remote.watch import if_given_up

log = logging.getLogger(__name__)

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_USES_ARGUMENTS = re.compile(r"\$(@|\*|\{[@*])")
# The shell or the loader acts on these, so an input of that name would change what runs.
_RESERVED = re.compile(r"PATH|IFS|HOME|PWD|ENV|BASH_ENV|SHELLOPTS|OPTIND|PS4|(LD|DYLD)_.*")
_SHOWN_FAILURES = 3
_TAIL = 4096


def _last_line(file: IO[bytes], word: str = "") -> str:
    """Give the last line that holds a word or, if none does, the last of all."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL))
    lines = file.read().decode(errors="replace").strip().splitlines()
    return ([line for line in lines if word in line.lower()] or lines or [""])[-1].strip()


def _kill(process: subprocess.Popen[bytes]) -> None:
    """End a command and all that it started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


class Command:
    """Runs a command once for each row, and reads a number from the last line that it prints.

    An input whose name could be a variable's is set as that environment variable: to its level, or to
    0 or 1. Any other input is an argument: a yes/no one is passed if it is on, and one with levels is
    passed as ``name=level``, or as ``-Olevel`` for a name such as ``-O``. Arguments stand where the command
    has ``"$@"``, or else at its end. No name or level ever becomes shell text.

    Parameters
    ----------
    text : str
        The command, for ``sh``.
    names : sequence of str
        The names of the inputs.
    timeout : float, optional
        Seconds after which a command is killed. That, a non-zero exit status, or no number gives NaN.
    wall_time : bool
        Take the seconds that the command ran as its value, whatever it prints.

    Examples
    --------
    >>> Command("echo $((2 * fast + size))", ["fast", "size"])([[True, 10], [False, 20]]).tolist()
    [12.0, 20.0]
    """

    def __init__(
        self, text: str, names: Sequence[str], timeout: float | None = None, wall_time: bool = False
    ) -> None:
        if not text.strip():
            raise SubcubeError("The command is empty.")
        if reserved := [name for name in names if _RESERVED.fullmatch(name)]:
            raise SubcubeError(f"An input named {reserved[0]} would change how commands run. Rename it.")
        if not all(map(_VARIABLE.fullmatch, names)) and not _USES_ARGUMENTS.search(text):
            if re.search(r"[|;&#\n]", text.strip()):
                raise SubcubeError(
                    'Some inputs are passed as arguments, and the command has several parts: put "$@" '
                    "where the arguments belong."
                )
            text = f'{text.strip()} "$@"'
        self.text, self.names, self.timeout, self.wall_time = text, list(names), timeout, wall_time
        self._running: set[subprocess.Popen[bytes]] = set()
        self._folder = os.getcwd()  # a cluster's workers start elsewhere, and may not have it
        self._failures = 0
        self._stopped = False

    def __call__(self, rows: Any) -> NDArray[np.float64]:
        return np.array([self._run(row) for row in np.asarray(rows, object).tolist()], np.float64)

    def stop(self) -> None:
        """Kill the commands that are running, and start no more."""
        self._stopped = True
        for process in list(self._running):
            _kill(process)

    def _delivery(self, row: list[Any]) -> tuple[list[str], dict[str, str]]:
        arguments, variables = [], {}
        for name, level in zip(self.names, row, strict=True):
            if _VARIABLE.fullmatch(name):
                variables[name] = str(int(level) if isinstance(level, bool) else level)
            elif not isinstance(level, bool):
                arguments.append(f"{name}{'' if re.fullmatch('-[^-]|.*=', name) else '='}{level}")
            elif level:
                arguments.append(name)
        return arguments, variables

    def _run(self, row: list[Any]) -> float:
        arguments, variables = self._delivery(row)
        # Files, unlike pipes, hold any amount of output and do not wait for a child left in the background.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            started = time.perf_counter()
            status = self._wait(["sh", "-c", self.text, "sh", *arguments], variables, out, err)
            seconds = time.perf_counter() - started
            printed, complaint = _last_line(out), _last_line(err, "error")
        if status == 0:
            with contextlib.suppress(ValueError):
                return seconds if self.wall_time else float(printed)
            return self._fail(f"its last line of output, {printed[:200]!r}, is not a number")
        if seconds >= (self.timeout or math.inf):
            return self._fail(f"it ran for over {self.timeout:g} s")
        return self._fail(f"it ended with status {status}{f' ({complaint[:200]})' if complaint else ''}")

    def _wait(self, words: list[str], variables: dict[str, str], out: IO[bytes], err: IO[bytes]) -> int:
        try:
            process = subprocess.Popen(
                words,
                cwd=self._folder if os.path.isdir(self._folder) else None,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise SubcubeError(f"Cannot start the command: {error}.") from error
        # `wait` polls when it is given a timeout, which would blur the wall time.
        alarm = threading.Timer(min(self.timeout or math.inf, threading.TIMEOUT_MAX), _kill, [process])
        try:
            self._running.add(process)
            alarm.start()
            if not self._stopped:
                with if_given_up(lambda: _kill(process)):
                    process.wait()
        finally:
            alarm.cancel()
            if process.returncode is None:
                _kill(process)
            self._running.discard(process)
        status = process.wait()
        if self._stopped:
            raise SubcubeError("The command was stopped.")
        return status

    def _fail(self, reason: str) -> float:
        self._failures += 1
        if self._failures <= _SHOWN_FAILURES:
            log.warning("A query failed: %s.", reason)
        return math.nan
