"""Real commands under `hedgefs run` with its defaults, beside bubblewrap with a native bind.

Each command is a run of its own. Each contender has its own copy of a project, so that neither
wakes the other's watches, and a project's supervisor stays from round to round, as for a user.
bubblewrap over a lasting fuse-overlayfs shows what FUSE costs with no rules, undo or watches.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import corpus
from fixture import SCRATCH, Fixture
from process import Command, expect
from views import Contender, Sample, Supervisor, is_mounted, overlay_command, serving
from workloads import REPEATS, STATUS, WARM_UPS, bubblewrap, check_clean, middle

MODULES = "node_modules"
IMPORTS = "await Promise.all(['date-fns', 'rxjs', 'zod'].map(name => import(name))); console.log(1)"
SEARCH = ["rg", "--count", "EXIT_FAILURE", "."]


@dataclass(frozen=True)
class Project:
    fixture: Fixture
    who: Contender
    path: Path

    def time(self, command: Command) -> tuple[Sample, str]:
        if self.who is not Contender.HEDGEFS:
            home = self.fixture.env["HOME"]
            sandbox = [*bubblewrap(self.path), "--bind", home, home]
            outcome = self.fixture.run([*sandbox, "--", *command], self.path)
            return Sample(outcome.seconds, None), outcome.output
        supervisor = Supervisor(self.fixture, self.path)
        before = supervisor.requests()
        outcome = self.fixture.run([self.fixture.hedgefs, "run", "--", *command], self.path)
        return Sample(outcome.seconds, supervisor.requests() - before), outcome.output

    def repeat(self, command: Command) -> tuple[Sample, str]:
        runs = [self.time(command) for _ in range(WARM_UPS + REPEATS)][WARM_UPS:]
        return middle([sample for sample, _ in runs]), runs[-1][1]


def project(fixture: Fixture, who: Contender, original: Path) -> Project:
    if who is not Contender.OVERLAY:
        return Project(fixture, who, fixture.copy_of(original, who.value))
    point = fixture.root / f"{original.name}-{who.value}"
    if not is_mounted(point):
        point.mkdir(exist_ok=True)
        command = overlay_command(fixture, original, point, f"{original.name}-upper")
        fixture.mounts.enter_context(serving(fixture, command, point, fixture.root / "messages"))
    return Project(fixture, who, point)


@contextmanager
def lasting_views(fixture: Fixture) -> Iterator[None]:
    """They are stopped afterwards, and npm's cache leaves the home."""
    try:
        with fixture.mounts:
            yield
    finally:
        for path in fixture.root.glob(f"*-{Contender.HEDGEFS.value}"):
            fixture.run([fixture.hedgefs, "stop"], path)
        fixture.emptied("home")


def count_files(folder: Path) -> int:
    return sum(len(files) for _, _, files in os.walk(folder))


def install(node: Project) -> Sample:
    """From the cache in the home, which `run` shows by itself."""
    sample, _ = node.time(["npm", "ci", "--offline", *node.fixture.npm_options()])
    expect((node.path / MODULES / ".bin/tsc").exists(), "npm ci left no tsc")
    return replace(sample, files=count_files(node.path / MODULES))


def installed(fixture: Fixture, who: Contender) -> Project:
    node = project(fixture, who, fixture.typescript())
    if not (node.path / MODULES).exists():
        install(node)
    return node


def with_opened_files(sample: Sample) -> Sample:
    return replace(sample, files=sample.requests["OPEN"] if sample.requests else 0)


def npm_ci(fixture: Fixture, who: Contender) -> Sample:
    node = project(fixture, who, fixture.typescript())
    fixture.npm_options()  # a new cache would make a new view
    node.time(["rm", "-rf", MODULES])
    return install(node)


def tsc(fixture: Fixture, who: Contender) -> Sample:
    node = installed(fixture, who)
    (node.path / "dist/main.js").unlink(missing_ok=True)
    sample, _ = node.time([f"{MODULES}/.bin/tsc"])
    expect("2026" in (node.path / "dist/main.js").read_text(), "tsc wrote no program")
    return with_opened_files(sample)


def node_imports(fixture: Fixture, who: Contender) -> Sample:
    sample, output = installed(fixture, who).time(["node", "--input-type=module", "-e", IMPORTS])
    expect(output == "1\n", f"node printed {output}")
    return with_opened_files(sample)


def remove_modules(fixture: Fixture, who: Contender) -> Sample:
    node = installed(fixture, who)
    files = count_files(node.path / MODULES)
    sample, _ = node.time(["rm", "-r", MODULES])
    expect(not (node.path / MODULES).exists(), "rm left the folder")
    return replace(sample, files=files)


def compile_small_files(fixture: Fixture, who: Contender) -> Sample:
    sources = project(fixture, who, fixture.small_c_files())
    sources.time(["sh", "-c", f"rm -rf {SCRATCH} && mkdir {SCRATCH}"])
    sample, _ = sources.time(["make", "-s", "-j2", f"OUT={SCRATCH}"])
    printed = fixture.run([sources.path / SCRATCH / "program"]).output
    expect(printed == str(sum(range(corpus.SMALL_C_UNITS))), f"the program printed {printed}")
    return replace(sample, files=corpus.SMALL_C_UNITS)


def status_of_headers(fixture: Fixture, who: Contender) -> Sample:
    headers = project(fixture, who, fixture.headers())
    sample, output = headers.repeat(STATUS)
    check_clean(output)
    return replace(sample, files=count_files(headers.path / "include"))


def search_headers(fixture: Fixture, who: Contender) -> Sample:
    headers = project(fixture, who, fixture.headers())
    sample, output = headers.repeat(SEARCH)
    wanted = fixture.run(SEARCH, headers.path).output
    expect(sorted(output.splitlines()) == sorted(wanted.splitlines()), "rg found other lines")
    return replace(sample, files=count_files(headers.path / "include"))


def true(fixture: Fixture, who: Contender) -> Sample:
    sample, output = project(fixture, who, fixture.headers()).repeat(["true"])
    expect(not output, f"true said: {output}")
    return sample
