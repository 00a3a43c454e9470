"""The mutations, read from guards/*.toml."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

DIRECTIONS = ("lax", "strict")


@dataclass(frozen=True)
class Case:
    """A test file as tests/run names it, and the start of the name of one of its cases."""

    file: str
    name: str


@dataclass(frozen=True)
class Mutation:
    name: str  # AREA/GUARD/DIRECTION
    file: str
    text: str
    becomes: str
    case: Case

    def table(self) -> str:
        area, guard, _ = self.name.split("/")
        return f"[{guard}] in tests/mutation/guards/{area}.toml"


def load() -> list[Mutation]:
    mutations = []
    for path in sorted((Path(__file__).parent / "guards").glob("*.toml")):
        for guard, row in tomllib.loads(path.read_text()).items():
            if unknown := row.keys() - {"file", "text", *DIRECTIONS}:
                raise SystemExit(f"{path}: [{guard}] has the unknown key {min(unknown)}")
            for direction in (each for each in DIRECTIONS if each in row):
                name = f"{path.stem}/{guard}/{direction}"
                case = Case(*row[direction]["fails"].split(": ", 1))
                text, becomes = row[direction].get("text", row["text"]), row[direction]["becomes"]
                mutations.append(Mutation(name, row["file"], text, becomes, case))
    return mutations


def staleness(mutation: Mutation, source: Path) -> str | None:
    """Why the mutation no longer fits the tree, and what to do about it."""
    target = source / mutation.file
    count = target.read_text().count(mutation.text) if target.is_file() else 0
    if count != 1:
        return (
            f"{mutation.file} holds `{mutation.text}` {count} times, not once. Point `file` and "
            f"`text` of {mutation.table()} at the guard as it now reads, or remove that entry if "
            "the guard is gone"
        )
    file = mutation.case.file
    tests = (source / "tests").rglob(file if file.endswith(".bats") else f"{file}.c")
    if not any(mutation.case.name in test.read_text() for test in tests):
        return (
            f"{file} has no case `{mutation.case.name}`. Put the case's present file and name "
            f"in `fails` of {mutation.table()}"
        )
    return None
