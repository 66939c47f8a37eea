"""Talks to `kcc serve`, a child process, so that LLVM stays out of this one."""

import atexit
import contextlib
import functools
import json
import os
import subprocess
import threading
import warnings
from pathlib import Path
from typing import Any

from ._errors import CompileError, CompileWarning, Error

Json = Any


@functools.cache
def executable() -> str:
    """The compiler: `KCC`, or else the one that was installed with this package."""
    site = Path(__file__).parent.parent
    records = (record.read_text().splitlines() for record in site.glob("kcc-*.dist-info/RECORD"))
    files = (line.rsplit(",", 2)[0] for record in records for line in record)
    found = os.environ.get("KCC") or next((site / file for file in files if file.endswith("bin/kcc")), None)
    if not found:
        raise Error("the kcc compiler is not installed with this package; set KCC to its path")
    return os.path.abspath(found)


class _Server:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.lock = threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        if self.process is None or self.process.poll() is not None:
            self.stop()
            pipe = subprocess.PIPE
            try:
                # In a session of its own, it does not get the terminal's Ctrl-C.
                self.process = subprocess.Popen(
                    [executable(), "serve"], stdin=pipe, stdout=pipe, start_new_session=True
                )
            except OSError as error:
                raise Error(f"cannot run the kcc compiler: {error}") from None
        return self.process

    def stop(self) -> None:
        if self.process:
            with self.process as process:
                self.process = None
                process.kill()

    def exchange(self, request: Json) -> tuple[Json, bytes]:
        line = json.dumps(request).encode() + b"\n"
        with self.lock:
            process = self.start()
            assert process.stdin and process.stdout
            try:
                process.stdin.write(line)
                process.stdin.flush()
                reply = json.loads(process.stdout.readline())
                return reply, process.stdout.read(reply["bytes"])
            except BaseException as error:
                # Half an exchange would be taken for the start of the next.
                self.stop()
                if isinstance(error, BrokenPipeError | json.JSONDecodeError):
                    raise CompileError("the kcc compiler stopped without an answer") from None
                raise


_server = _Server()
os.register_at_fork(after_in_child=_server.forget)
atexit.register(_server.stop)


def start_early() -> None:
    """Lets the compiler load while the program opens its device. The first request reports any failure."""
    if _server.process is None:
        with _server.lock, contextlib.suppress(Error):
            _server.start()


def ask(request: Json) -> bytes:
    """The answer to a request. Errors are raised, and warnings issued."""
    reply, answer = _server.exchange(request)
    errors = [each for each in reply["diagnostics"] if each["severity"] == "error"]
    if errors:
        text = "".join(each["rendered"] for each in errors).strip()
        raise CompileError(text, errors[0]["file"], errors[0]["line"], errors[0]["code"])
    for each in reply["diagnostics"]:
        warnings.warn_explicit(each["message"], CompileWarning, each["file"] or "kcc", each["line"] or 0)
    return answer


@functools.cache
def prelude() -> frozenset[str]:
    return frozenset(json.loads(ask("prelude")))
