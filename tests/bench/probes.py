"""Figures that are no ratio to native: the daemon's memory and idle time, and `replay`."""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import corpus
from fixture import SCALE, Fixture
from process import Command, cpu_seconds, expect, resident_bytes, wait_until
from report import judged
from views import Contender, Daemon, View, new_view

MB = 1_000_000
BASE_BYTES = 10 * MB
BYTES_PER_NAME = 300
QUIET_S = 0.5
IDLE_S = 2
REPLAY_LIMIT_S = 1.0


def await_quiet(daemon: Daemon) -> None:
    def is_quiet() -> bool:
        before = daemon.requests()
        time.sleep(QUIET_S)
        return daemon.requests() == before

    wait_until(is_quiet, "the requests to end")


def idle_cpu_seconds(daemon: Daemon) -> float:
    await_quiet(daemon)
    time.sleep(QUIET_S)
    before = sum(map(cpu_seconds, daemon.family))
    time.sleep(IDLE_S)
    return sum(map(cpu_seconds, daemon.family)) - before


def resident_after_forget(view: View, daemon: Daemon) -> tuple[int, int]:
    """The kernel forgets what the host moves away; dropping its caches would need root."""
    folders = list(view.stored.glob("src*"))
    aside = view.fixture.emptied("aside")
    before = daemon.requests()
    try:
        for folder in folders:
            folder.rename(aside / folder.name)
        wait_until(lambda: not any((view.path / f.name).exists() for f in folders), "the move")
        await_quiet(daemon)
        requests = daemon.requests() - before
        forgets = sum(count for name, count in requests.items() if "FORGET" in name)
        expect(forgets > 0, "the kernel forgot nothing")
        return resident_bytes(daemon.pid), forgets
    finally:
        for folder in list(aside.iterdir()):
            folder.rename(view.stored / folder.name)


def memory(fixture: Fixture, _rounds: int) -> Iterator[str]:
    with new_view(fixture, Contender.HEDGEFS, fixture.tree(SCALE)) as view:
        assert view.daemon
        empty = resident_bytes(view.daemon.pid)
        names = len(view.run(["find", ".", "-printf", r"%s\n"]).splitlines())
        expect(names > SCALE * corpus.TREE_FILES, f"find saw only {names} names")
        full = resident_bytes(view.daemon.pid)
        idle = idle_cpu_seconds(view.daemon)
        forgotten, forgets = resident_after_forget(view, view.daemon)
    limit = BASE_BYTES + BYTES_PER_NAME * names
    yield f"daemon, new: {empty / MB:.1f} MB resident"
    yield (
        f"daemon, {names:,} names: {full / MB:.1f} MB, {(full - empty) / names:.0f} bytes a name; "
        f"limit {limit / MB:.1f} MB: {judged(full, limit)}"
    )
    yield f"daemon, after {forgets:,} FORGET requests: {forgotten / MB:.1f} MB"
    yield f"daemon, idle for {IDLE_S} s: {idle * 1000:.2f} ms of CPU"


def replay_once(fixture: Fixture, log: Path, lines: int) -> tuple[float, int]:
    """Seconds and peak bytes. A child's own rusage would count this interpreter's memory."""
    peak = fixture.root / "peak"
    replay: Command = [fixture.hedgefs, "replay", "--json", "--rules", fixture.rules(), log]
    outcome = fixture.run(["time", "-f", "%M", "-o", peak, *replay], fixture.tree())
    found = json.loads(outcome.output)
    counts = (found["lines"], found["pairs"], found["skipped"])
    expect(counts == (lines, corpus.LOG_PAIRS, 0), f"replay counted {counts}")
    expect(found["flips"] == corpus.LOG_FLIPS, f"replay found {found['flips']} flips")
    return outcome.seconds, int(peak.read_text()) * 1024


def replay(fixture: Fixture, rounds: int) -> Iterator[str]:
    """The short log has the same pairs, so it should need the same memory."""
    for lines in (corpus.LOG_LINES, corpus.LOG_PAIRS):
        runs = [replay_once(fixture, fixture.log(lines), lines) for _ in range(rounds)]
        seconds = statistics.median(seconds for seconds, _ in runs)
        yield (
            f"replay, {lines:,} lines, {corpus.LOG_PAIRS:,} pairs: {seconds:.2f} s, "
            f"{max(peak for _, peak in runs) / MB:.1f} MB; "
            f"limit {REPLAY_LIMIT_S:.0f} s: {judged(seconds, REPLAY_LIMIT_S)}"
        )


PROBES: dict[str, Callable[[Fixture, int], Iterator[str]]] = {"memory": memory, "replay": replay}
