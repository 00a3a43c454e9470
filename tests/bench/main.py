"""Options, and the order in which samples are taken."""

import argparse
import os
import platform
import random
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import report
from fixture import Fixture
from probes import PROBES, Effort
from process import BenchError, expect
from real_work import lasting_views
from rows import TABLES, Row, Table
from views import Contender

DESCRIPTION = """\
Times real commands under `hedgefs run` beside plain bubblewrap, and a mount beside the native
filesystem, bindfs and fuse-overlayfs. Each round shuffles the contenders, and each result is
checked. Prints medians as ratios. Exits 1 if a workload fails; a missed limit is only marked."""

PROBE_ROUNDS = 3

PACKAGES = {
    "bindfs": "bindfs",
    "bwrap": "bubblewrap",
    "cc": "gcc",
    "curl": "curl",
    "fuse-overlayfs": "fuse-overlayfs",
    "fusermount3": "fuse3",
    "git": "git",
    "ip": "iproute2",
    "make": "make",
    "npm": "npm",
    "openssl": "openssl",
    "rg": "ripgrep",
    "time": "time",
}


def list_of(known: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return text.split(",")

    return parse


def parse_options() -> argparse.Namespace:
    titles = {}
    for table in TABLES:
        titles[table.name] = f"{table.title}, in {table.rounds} rounds; all of these:"
        titles |= {row.name: f"  {row.title}" for row in table.rows}
    titles |= {
        "memory": "the supervisor's memory and idle CPU",
        "growth": "its memory, descriptors and threads over many runs",
        "crowd": "16 runs at once",
        "replay": "hedgefs replay",
        "network": "the relay beside --net: bulk, short requests, open connections; only if named",
        "agents": "start-up of the real agents to their first request; only if named",
    }
    contenders = [who.value for who in Contender]
    parser = argparse.ArgumentParser(
        description=DESCRIPTION,
        epilog="rows:\n" + "\n".join(f"  {name:<17}{title}" for name, title in titles.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    usual = [name for name in titles if name not in ("agents", "network")]
    add("--rows", type=list_of([*titles]), default=usual, help="a comma-separated list")
    add("--contenders", type=list_of(contenders), default=contenders, help=", ".join(contenders))
    add("--rounds", type=int, help="samples of each row and contender")
    add("--runs", type=int, default=1000, help="how many the row growth makes (default: 1000)")
    add("--keep", type=Path, metavar="DIR", help="make the fixture in DIR, or reuse the one there")
    add("--hedgefs", default=os.environ.get("HEDGEFS", "hedgefs"), help="default: $HEDGEFS")
    options = parser.parse_args()
    if options.runs < 1 or (options.rounds is not None and options.rounds < 1):
        parser.error("--rounds and --runs must be 1 or more")
    return options


def find_programs(hedgefs: str) -> Path:
    missing = [package for program, package in PACKAGES.items() if not shutil.which(program)]
    expect(not missing, f"install these packages first: {' '.join(missing)}")
    found = shutil.which(hedgefs)
    if found is None:
        raise BenchError(f"cannot run {hedgefs}; name the program with --hedgefs")
    return Path(found).resolve()


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def sample_rows(
    fixture: Fixture, rows: Sequence[Row], chosen: Sequence[str], rounds: int
) -> report.Results:
    results: report.Results = {}
    lots = random.Random(0)
    for turn in range(rounds):
        for row in rows:
            if row.max_rounds is not None and turn >= row.max_rounds:
                continue
            field = [who for who in row.contenders if who.value in chosen]
            # A sample's time depends on the one before, which a rotation would not vary.
            lots.shuffle(field)
            for who in field:
                show_progress(f"round {turn + 1} of {rounds}: {row.name}, {who.value}")
                try:
                    sample = row.measure(fixture, who)
                except BenchError as error:
                    raise BenchError(f"{row.name}, {who.value}: {error}") from error
                results.setdefault((row.name, who), []).append(sample)
    show_progress("")
    return results


def print_section(title: str, lines: Iterable[str]) -> None:
    body = list(lines)
    if body:
        print("", title, *body, sep="\n", flush=True)


def print_table(fixture: Fixture, table: Table, options: argparse.Namespace) -> None:
    rows = [row for row in table.rows if {row.name, table.name} & {*options.rows}]
    rounds = options.rounds or table.rounds
    with lasting_views(fixture):
        results = sample_rows(fixture, rows, options.contenders, rounds)
    if results:
        print_section(f"{table.title}, medians of {rounds}", report.ratio_table(results, rows))
    print_section("Requests to hedgefs", report.request_table(results, rows))


def benchmark(fixture: Fixture, options: argparse.Namespace) -> None:
    filesystem = fixture.run(["findmnt", "-n", "-f", "-o", "FSTYPE", "-T", "."]).output.strip()
    print(f"Linux {platform.release()}, {len(os.sched_getaffinity(0))} cores, {filesystem}")
    for table in TABLES:
        print_table(fixture, table, options)
    effort = Effort(options.rounds or PROBE_ROUNDS, options.runs)
    for name, probe in PROBES.items():
        if name in options.rows:
            print_section(name.capitalize(), probe(fixture, effort))


def main() -> int:
    options = parse_options()
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)  # unmount on the way out
    try:
        with ExitStack() as stack:
            hedgefs = find_programs(options.hedgefs)
            root = options.keep or Path(
                stack.enter_context(tempfile.TemporaryDirectory(prefix="hedgefs-bench-"))
            )
            benchmark(Fixture(root, hedgefs), options)
    except (BenchError, OSError) as error:
        show_progress("")
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
