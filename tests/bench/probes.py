"""Figures that are no ratio to native: the supervisor's use of resources, `replay` and others."""

import json
import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import agents
import corpus
import network
from fixture import SCALE, SCRATCH, Fixture
from process import (
    COMMAND_TIMEOUT_S,
    Command,
    children_of,
    cpu_seconds,
    execute,
    expect,
    peak_resident_bytes,
    resident_bytes,
    wait_until,
)
from report import judged
from views import Contender, Supervisor, View, new_supervisor, new_view

MB = 1_000_000
BASE_BYTES = 10 * MB
BYTES_PER_NAME = 300
QUIET_S = 0.5
IDLE_S = 2
REPLAY_LIMIT_S = 1.0
CROWD = 16
GROWTH_READINGS = 5
GROWTH_SLACK_BYTES = 1 * MB  # the allocator's arenas fill by chance


@dataclass(frozen=True)
class Effort:
    rounds: int
    runs: int


@dataclass(frozen=True)
class Usage:
    resident: int
    descriptors: int
    threads: int


def await_quiet(supervisor: Supervisor) -> None:
    def is_quiet() -> bool:
        before = supervisor.requests()
        time.sleep(QUIET_S)
        return supervisor.requests() == before

    wait_until(is_quiet, "the requests to end")


def idle_cpu_seconds(supervisor: Supervisor, launcher: int) -> float:
    family = [supervisor.pid(), launcher, *children_of(launcher)]
    await_quiet(supervisor)
    time.sleep(QUIET_S)
    before = sum(map(cpu_seconds, family))
    time.sleep(IDLE_S)
    return sum(map(cpu_seconds, family)) - before


def resident_after_forget(view: View, supervisor: Supervisor) -> tuple[int, int]:
    """The kernel forgets what the host moves away; dropping its caches would need root."""
    folders = list(view.stored.glob("src*"))
    aside = view.fixture.emptied("aside")
    before = supervisor.requests()
    try:
        for folder in folders:
            folder.rename(aside / folder.name)
        wait_until(lambda: not any((view.path / f.name).exists() for f in folders), "the move")
        await_quiet(supervisor)
        requests = supervisor.requests() - before
        forgets = sum(count for name, count in requests.items() if "FORGET" in name)
        expect(forgets > 0, "the kernel forgot nothing")
        return resident_bytes(supervisor.pid()), forgets
    finally:
        for folder in list(aside.iterdir()):
            folder.rename(view.stored / folder.name)


def memory(fixture: Fixture, _effort: Effort) -> Iterator[str]:
    with new_view(fixture, Contender.HEDGEFS, fixture.tree(SCALE)) as view:
        assert view.supervisor and view.launcher
        empty = resident_bytes(view.supervisor.pid())
        names = len(view.run(["find", ".", "-printf", r"%s\n"]).splitlines())
        expect(names > SCALE * corpus.TREE_FILES, f"find saw only {names} names")
        full = resident_bytes(view.supervisor.pid())
        idle = idle_cpu_seconds(view.supervisor, view.launcher)
        forgotten, forgets = resident_after_forget(view, view.supervisor)
    limit = BASE_BYTES + BYTES_PER_NAME * names
    yield f"supervisor, new: {empty / MB:.1f} MB resident"
    yield (
        f"supervisor, {names:,} names: {full / MB:.1f} MB, "
        f"{(full - empty) / names:.0f} bytes a name; "
        f"limit {limit / MB:.1f} MB: {judged(full, limit)}"
    )
    yield f"supervisor, after {forgets:,} FORGET requests: {forgotten / MB:.1f} MB"
    yield f"supervisor, idle for {IDLE_S} s: {idle * 1000:.2f} ms of CPU"


def usage_at_rest(pid: int) -> Usage:
    time.sleep(QUIET_S)
    descriptors, threads = (len(os.listdir(f"/proc/{pid}/{name}")) for name in ("fd", "task"))
    return Usage(resident_bytes(pid), descriptors, threads)


def growth(fixture: Fixture, effort: Effort) -> Iterator[str]:
    """Each run reads a file and changes one, so it has a turn and lines in the log."""
    tree = fixture.tree()
    (tree / SCRATCH).mkdir()
    script = f"read -r line <.git/HEAD; echo >>{SCRATCH}/runs"
    readings = []
    done = 0
    with new_supervisor(fixture, tree) as supervisor:
        for reading in range(1, GROWTH_READINGS + 1):
            while done < max(1, effort.runs * reading // GROWTH_READINGS):
                fixture.run([fixture.hedgefs, "run", "-q", "--", "sh", "-ec", script], tree)
                done += 1
            readings.append((done, supervisor.pid(), usage_at_rest(supervisor.pid())))
    expect(len({pid for _, pid, _ in readings}) == 1, "the supervisor was replaced")
    expect((tree / SCRATCH / "runs").stat().st_size == done, "a run's change is missing")
    for runs, _, usage in readings:
        yield (
            f"supervisor, after {runs:,} runs: {usage.resident / MB:.1f} MB resident, "
            f"{usage.descriptors} descriptors, {usage.threads} threads"
        )
    first, last = readings[0][2], readings[-1][2]
    for name, grown, limit in (
        ("bytes", last.resident - first.resident, GROWTH_SLACK_BYTES),
        ("descriptors", last.descriptors - first.descriptors, 0),
        ("threads", last.threads - first.threads, 0),
    ):
        yield f"{name} since the first reading: {grown:+,}; limit {limit:,}: {judged(grown, limit)}"


def crowd_once(fixture: Fixture, tree: Path, runs: int) -> float:
    """Each run unpacks the package into a folder of its own, and reads it back."""
    script = f'mkdir -p {SCRATCH}/$0 && cd {SCRATCH}/$0 && tar xf - --no-same-owner && cat */*/*/*'
    one = '"$1" run -q -- sh -c "$2" "$0" <"$3" | cksum'
    each = f"seq {runs} | xargs -P {runs} -I N sh -c '{one}' N \"$@\""
    command: Command = ["sh", "-c", each, "sh", fixture.hedgefs, script, fixture.archive()]
    outcome = fixture.run(command, tree)
    wanted = fixture.run(["sh", "-c", "cat */*/*/* | cksum"], fixture.package()).output
    expect(outcome.output == wanted * runs, "a run read back something else")
    return outcome.seconds


def crowd_cost(fixture: Fixture, runs: int) -> tuple[float, int]:
    """Seconds, and the supervisor's peak bytes."""
    tree = fixture.tree()
    with new_supervisor(fixture, tree) as supervisor:
        fixture.run([fixture.hedgefs, "run", "true"], tree)
        return crowd_once(fixture, tree, runs), peak_resident_bytes(supervisor.pid())


def crowd(fixture: Fixture, effort: Effort) -> Iterator[str]:
    """The smaller crowd has a run for each core, so that both keep the machine busy."""
    few = min(len(os.sched_getaffinity(0)), CROWD // 2)
    rounds = [[crowd_cost(fixture, runs) for runs in (few, CROWD)] for _ in range(effort.rounds)]
    costs = [statistics.median_low(samples) for samples in zip(*rounds)]
    for runs, (seconds, peak) in zip((few, CROWD), costs):
        yield f"{runs} runs at once: {seconds:.2f} s, supervisor at most {peak / MB:.1f} MB"
    for name, small, large in zip(("time", "memory"), *costs):
        factor, limit = large / small, CROWD / few
        yield f"{name}: {factor:.1f} times as much; limit {limit:g}: {judged(factor, limit)}"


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


def replay(fixture: Fixture, effort: Effort) -> Iterator[str]:
    """The short log has the same pairs, so it should need the same memory."""
    for lines in (corpus.LOG_LINES, corpus.LOG_PAIRS):
        runs = [replay_once(fixture, fixture.log(lines), lines) for _ in range(effort.rounds)]
        seconds = statistics.median(seconds for seconds, _ in runs)
        yield (
            f"replay, {lines:,} lines, {corpus.LOG_PAIRS:,} pairs: {seconds:.2f} s, "
            f"{max(peak for _, peak in runs) / MB:.1f} MB; "
            f"limit {REPLAY_LIMIT_S:.0f} s: {judged(seconds, REPLAY_LIMIT_S)}"
        )


def relay(fixture: Fixture, effort: Effort) -> Iterator[str]:
    fixture.emptied("state")
    command = network.command(fixture.hedgefs, effort.rounds)
    timeout = COMMAND_TIMEOUT_S * (effort.rounds + 1)
    outcome = execute(command, fixture.emptied("network"), fixture.env, timeout)
    for text, is_met in network.describe(outcome.output):
        yield f"{text}: {'met' if is_met else 'MISSED'}"


PROBES: dict[str, Callable[[Fixture, Effort], Iterator[str]]] = {
    "memory": memory,
    "growth": growth,
    "crowd": crowd,
    "replay": replay,
    "network": relay,
    "agents": lambda fixture, effort: agents.start_up(fixture, effort.rounds),
}
