"""The contenders. Each shows the same tree, and only one is mounted at a time."""

import os
import re
import signal
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from fixture import Fixture
from process import Command, await_exit, children_of, expect, wait_until

DAEMON_NAME = "hedgefs-daemon"
REQUESTS_LINE = re.compile(r"^hedgefs: requests:(.*)\n", re.MULTILINE)


class Contender(Enum):
    NATIVE = "native"
    HEDGEFS = "hedgefs"
    NO_UNDO = "no-undo"
    RULES = "rules"  # hedgefs with 1,000 anchored rules
    WARM = "warm"  # bubblewrap on a hedgefs mount that has served the command before
    BINDFS = "bindfs"
    OVERLAY = "fuse-overlayfs"

    @property
    def is_hedgefs(self) -> bool:
        return self not in (Contender.NATIVE, Contender.BINDFS, Contender.OVERLAY)


@dataclass(frozen=True)
class Sample:
    seconds: float
    requests: Counter[str] | None  # None where they are not counted


@dataclass(frozen=True)
class Daemon:
    """A hedgefs daemon, and the file that takes its standard error."""

    pid: int
    family: tuple[int, ...]  # every process of the mount
    messages: Path

    def _reports(self) -> list[str]:
        return REQUESTS_LINE.findall(self.messages.read_text(errors="replace"))

    def requests(self) -> Counter[str]:
        seen = len(self._reports())
        os.kill(self.pid, signal.SIGUSR1)
        wait_until(lambda: len(self._reports()) > seen, "the daemon's request counts")
        pairs = re.findall(r"(\w+)=(\d+)", self._reports()[-1])
        return Counter({name: int(count) for name, count in pairs})


@dataclass(frozen=True)
class View:
    fixture: Fixture
    path: Path
    stored: Path  # where what is written through the view ends up
    daemon: Daemon | None = None

    def run(self, command: Command) -> str:
        return self.fixture.run(command, self.path).output

    def time(self, command: Command) -> tuple[Sample, str]:
        before = self.daemon.requests() if self.daemon else Counter()
        outcome = self.fixture.run(command, self.path)
        requests = self.daemon.requests() - before if self.daemon else None
        return Sample(outcome.seconds, requests), outcome.output


def mount_command(fixture: Fixture, who: Contender, tree: Path, point: Path) -> Command:
    if who is Contender.BINDFS:
        return ["bindfs", "-f", "--no-allow-other", tree, point]
    if who is Contender.OVERLAY:
        upper, work = fixture.emptied("upper"), fixture.emptied("work")
        layers = f"lowerdir={tree},upperdir={upper},workdir={work}"
        return ["fuse-overlayfs", "-f", "-o", layers, point]
    fixture.emptied("state")
    options: list[str | Path] = []
    if who is Contender.NO_UNDO:
        options = ["--no-undo"]
    elif who is Contender.RULES:
        options = ["--rules", fixture.rules()]
    return [fixture.hedgefs, "mount", "-f", *options, tree, point]


def is_mounted(point: Path) -> bool:
    """Asks the mount table, since a stat would warm the mount."""
    escaped = re.sub(r"[ \t\n\\]", lambda match: f"\\{ord(match[0]):03o}", str(point))
    return b" " + os.fsencode(escaped) + b" " in Path("/proc/self/mountinfo").read_bytes()


@contextmanager
def serving(fixture: Fixture, command: Command, point: Path, messages: Path) -> Iterator[int]:
    with messages.open("wb") as sink:
        server = subprocess.Popen(
            command, env=fixture.env, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink
        )
    try:
        wait_until(lambda: server.poll() is not None or is_mounted(point), "the mount")
        expect(server.poll() is None, f"{command[0]} did not mount: {messages.read_text()}")
        os.statvfs(point)  # returns once the daemon answers, and caches nothing
        yield server.pid
    finally:
        if is_mounted(point):
            fixture.run(["fusermount3", "-u", "-z", point])
        elif server.poll() is None:
            server.terminate()
        if server.poll() is None:
            await_exit(server)


@contextmanager
def new_view(fixture: Fixture, who: Contender, tree: Path) -> Iterator[View]:
    if who is Contender.NATIVE:
        yield View(fixture, tree, tree)
        return
    point, messages = fixture.root / "view", fixture.root / "messages"
    expect(not is_mounted(point), f"{point} is still mounted; run `fusermount3 -u` on it")
    point.mkdir(exist_ok=True)
    with serving(fixture, mount_command(fixture, who, tree, point), point, messages) as pid:
        daemon = None
        if who.is_hedgefs:
            children = children_of(pid)
            expect(DAEMON_NAME in children, f"there is no {DAEMON_NAME} among {children}")
            daemon = Daemon(children[DAEMON_NAME], (pid, *children.values()), messages)
        stored = fixture.root / "upper" if who is Contender.OVERLAY else tree
        yield View(fixture, point, stored, daemon)
