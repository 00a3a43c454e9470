"""The rows of the table, and their limits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import real_work
import workloads
from fixture import SCALE, Fixture
from views import Contender, Sample
from workloads import Start

SCALED_ROUNDS = 3  # a sample on the large tree takes seconds

PAIR = (Contender.NATIVE, Contender.HEDGEFS)
TRIO = (*PAIR, Contender.OVERLAY)
READERS = (*PAIR, Contender.BINDFS, Contender.OVERLAY)
WRITERS = (*READERS, Contender.NO_UNDO)


@dataclass(frozen=True)
class Limit:
    """`subject` may take `factor` times as long as `base` does, in this row or in `base_row`."""

    factor: float
    base: Contender = Contender.NATIVE
    subject: Contender = Contender.HEDGEFS
    base_row: str | None = None


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    measure: Callable[[Fixture, Contender], Sample]
    contenders: tuple[Contender, ...]
    limit: Limit | None = None
    max_rounds: int | None = None


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    rounds: int
    rows: tuple[Row, ...]


def scaled(name: str, measure: Callable[..., Sample], limit: Limit) -> Row:
    title = f"{name} at {SCALE} times the tree, in at most {SCALED_ROUNDS} rounds"
    return Row(f"{name}-x{SCALE}", title, partial(measure, scale=SCALE), PAIR, limit, SCALED_ROUNDS)


def starting(
    name: str, title: str, measure: Callable[..., Sample], start: Start, limit: Limit | None = None
) -> Row:
    return Row(name, title, partial(measure, start=start), PAIR, limit)


def grows_with_tree(name: str) -> Limit:
    return Limit(SCALE, base=Contender.HEDGEFS, base_row=name)


RUN_ROWS = (
    Row("npm-ci", "npm ci --offline of a TypeScript project", real_work.npm_ci, TRIO, Limit(1.3)),
    Row("tsc", "tsc on it", real_work.tsc, TRIO, Limit(1.1)),
    Row("import", "Node importing three packages", real_work.node_imports, TRIO, Limit(1.15)),
    Row("rm-modules", "rm -r node_modules", real_work.remove_modules, TRIO, Limit(1.5)),
    Row("cc", "40 small C files, two at a time", real_work.compile_small_files, TRIO, Limit(1.1)),
    Row("git", "git status of /usr/include, again", real_work.status_of_headers, TRIO, Limit(1.3)),
    Row("search", "repeated rg over that copy", real_work.search_headers, TRIO, Limit(1.5)),
    Row("true", "true", real_work.true, PAIR, Limit(1.5)),
)

START_ROWS = (
    starting("run", "run -- true on a warm view", workloads.start_up, Start.WARM, Limit(1.5)),
    Row(
        "run-caches",
        "the same with eight dependency caches in the home",
        workloads.start_up_with_caches,
        PAIR,
        Limit(1.1, base=Contender.HEDGEFS, base_row="run"),
    ),
    starting("run-cold", "the first run -- true", workloads.start_up, Start.COLD),
    starting("run-session", "run --session NAME -- true", workloads.start_up, Start.SESSION),
    starting("run-status-cold", "a first run -- git status", workloads.confined_status, Start.COLD),
    starting("run-status", "the second one", workloads.confined_status, Start.SECOND, Limit(1.3)),
    scaled("run", workloads.start_up, Limit(1.5)),
)

MOUNT_ROWS = (
    Row("first", "first git status on a new mount", workloads.first_status, READERS, Limit(5.0)),
    Row("status", "repeated git status", workloads.repeated_status, READERS, Limit(1.2)),
    Row("find", "repeated find with stat", workloads.repeated_find, READERS, Limit(1.2)),
    Row("rg", "repeated rg", workloads.repeated_search, READERS, Limit(3.0)),
    Row("compile", "compiling a C project", workloads.compile_project, WRITERS, Limit(1.1)),
    Row("untar", "untar of 2,000 files", workloads.untar, WRITERS, Limit(4.0)),
    Row(
        "rules",
        "untar with 1,000 anchored rules",
        workloads.untar,
        (*PAIR, Contender.RULES),
        Limit(1.1, base=Contender.HEDGEFS, subject=Contender.RULES),
    ),
    Row("rm", "rm -r of those files", workloads.remove_new, WRITERS, Limit(3.0)),
    Row("rm-old", "rm -r of files older than the mount", workloads.remove_old, WRITERS),
    Row(
        "write",
        "128 MB sequential write",
        workloads.sequential_write,
        WRITERS,
        Limit(1.0, base=Contender.OVERLAY),
    ),
    scaled("first", workloads.first_status, grows_with_tree("first")),
    scaled("status", workloads.repeated_status, grows_with_tree("status")),
)

TABLES = (
    Table("work", "Real work under run, times bubblewrap", 7, RUN_ROWS),
    Table("start", "Starting a run, times bubblewrap", 5, START_ROWS),
    Table("mount", "On a mount, times native", 3, MOUNT_ROWS),
)
