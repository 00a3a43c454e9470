"""The contenders. Each shows the same tree."""

import json
import os
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from fixture import Fixture
from process import Command, await_exit, expect, wait_until

UPPER = "upper"  # where fuse-overlayfs stores what is written


class Contender(Enum):
    NATIVE = "native"
    HEDGEFS = "hedgefs"
    NO_UNDO = "no-undo"
    RULES = "rules"  # hedgefs with 1,000 anchored rules
    BINDFS = "bindfs"
    OVERLAY = "fuse-overlayfs"

    @property
    def is_hedgefs(self) -> bool:
        return self not in (Contender.NATIVE, Contender.BINDFS, Contender.OVERLAY)


@dataclass(frozen=True)
class Sample:
    seconds: float
    requests: Counter[str] | None  # None where they are not counted
    files: int = 0  # how many the work concerns, or 0


@dataclass(frozen=True)
class Supervisor:
    """The supervisor of a tree, as `hedgefs status` shows it."""

    fixture: Fixture
    tree: Path

    def _status(self) -> Any:
        command: Command = [self.fixture.hedgefs, "status", "--json"]
        return json.loads(self.fixture.run(command, self.tree).output)

    def pid(self) -> int:
        pid = self._status()["supervisor"]
        expect(bool(pid), "no supervisor is running")
        return int(pid)

    def requests(self) -> Counter[str]:
        return sum((Counter(view["requests"]) for view in self._status()["views"]), Counter())


@contextmanager
def new_supervisor(fixture: Fixture, tree: Path) -> Iterator[Supervisor]:
    """The first hedgefs command within starts it, on empty state. It is stopped afterwards."""
    fixture.emptied("state")
    try:
        yield Supervisor(fixture, tree)
    finally:
        fixture.run([fixture.hedgefs, "stop"], tree)


@dataclass(frozen=True)
class View:
    fixture: Fixture
    path: Path
    stored: Path  # where what is written through the view ends up
    supervisor: Supervisor | None = None
    launcher: int | None = None  # the pid of whatever has mounted it

    def run(self, command: Command) -> str:
        return self.fixture.run(command, self.path).output

    def time(self, command: Command, files: int = 0) -> tuple[Sample, str]:
        before = self.supervisor.requests() if self.supervisor else Counter()
        outcome = self.fixture.run(command, self.path)
        requests = self.supervisor.requests() - before if self.supervisor else None
        return Sample(outcome.seconds, requests, files), outcome.output


def overlay_command(fixture: Fixture, tree: Path, point: Path, upper: str) -> Command:
    layers = f"upperdir={fixture.emptied(upper)},workdir={fixture.emptied(f'{upper}-work')}"
    return ["fuse-overlayfs", "-f", "-o", f"lowerdir={tree},{layers}", point]


def mount_command(fixture: Fixture, who: Contender, tree: Path, point: Path) -> Command:
    if who is Contender.BINDFS:
        return ["bindfs", "-f", "--no-allow-other", tree, point]
    if who is Contender.OVERLAY:
        return overlay_command(fixture, tree, point, UPPER)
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
        os.statvfs(point)  # returns once the server answers, and caches nothing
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
    with ExitStack() as stack:
        supervisor = stack.enter_context(new_supervisor(fixture, tree)) if who.is_hedgefs else None
        command = mount_command(fixture, who, tree, point)
        launcher = stack.enter_context(serving(fixture, command, point, messages))
        stored = fixture.root / UPPER if who is Contender.OVERLAY else tree
        yield View(fixture, point, stored, supervisor, launcher)
