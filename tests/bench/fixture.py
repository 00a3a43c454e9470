"""The folder that holds everything the benchmark touches. Each part is made on first use."""

import os
import random
import shutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

import corpus
from process import Command, Outcome, execute, expect

MARKER = "hedgefs-bench-1"
SCRATCH = "scratch"  # the one folder in a tree that rows write to
SCALE = 10
BLOB_MB = 128
PAST = 1_600_000_000
NPM_OPTIONS = ["--no-audit", "--no-fund", "--no-update-notifier"]

# Some contenders show other inode numbers and change times than the index holds. git would then
# hash every file, and the row would time that.
GIT_SETTINGS = {"core.checkStat": "minimal", "core.trustctime": "false", "gc.auto": "0"}


class Fixture:
    def __init__(self, root: Path, hedgefs: Path) -> None:
        root.mkdir(parents=True, exist_ok=True)
        expect(
            (root / MARKER).exists() or not any(root.iterdir()),
            f"{root} holds something other than a fixture; name an empty or new folder",
        )
        (root / MARKER).touch()
        self.root = root.resolve()
        self.hedgefs = hedgefs
        self.mounts = ExitStack()  # those that last for a table
        self.env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "LC_ALL": "C",
            "GIT_CONFIG_NOSYSTEM": "1",
            "HOME": str(self.root / "home"),
            "XDG_STATE_HOME": str(self.root / "state"),
            "XDG_RUNTIME_DIR": str(self.root / "runtime"),
        }
        for name in ("home", "state", "runtime"):
            self.emptied(name)

    def run(self, command: Command, cwd: Path | None = None) -> Outcome:
        return execute(command, cwd or self.root, self.env)

    def emptied(self, name: str) -> Path:
        path = self.root / name
        if path.exists():
            self.run(["chmod", "-R", "u+rwX", path])  # an overlay leaves a folder of mode 0
            shutil.rmtree(path)
        path.mkdir(mode=0o700)
        return path

    def tree(self, scale: int = 1) -> Path:
        """A clean git checkout, with `scale` times the sources."""
        tree = self._part(f"tree{scale}", lambda path: self._make_tree(path, scale))
        if (tree / SCRATCH).exists():
            shutil.rmtree(tree / SCRATCH)
        return tree

    def headers(self) -> Path:
        return self._part("headers", self._make_headers)

    def small_c_files(self) -> Path:
        return self._part("c", self._make_small_c_files)

    def typescript(self) -> Path:
        return self._part("typescript", self._make_typescript)

    def copy_of(self, checkout: Path, owner: str) -> Path:
        def copy(path: Path) -> None:
            self.run(["cp", "-a", checkout, path])
            self.run(["git", "update-index", "--refresh"], path)

        return self._part(f"{checkout.name}-{owner}", copy)

    def npm_options(self) -> Command:
        """Puts the packages of typescript() into the home's cache, whose keys name a registry."""
        self.typescript()
        cache, in_home = self._part("npm-cache", self._fill_npm_cache), self.root / "home/.npm"
        if not in_home.exists():
            shutil.copytree(cache, in_home)
        return [*NPM_OPTIONS, "--registry", (cache / "registry").read_text()]

    def package(self) -> Path:
        return self._part("package", lambda path: corpus.write_sources(path, corpus.PACKAGE_FILES))

    def archive(self) -> Path:
        package = self.package()
        return self._part("package.tar", lambda path: self.run(["tar", "cf", path, "."], package))

    def blob(self) -> Path:
        megabyte = random.Random(3).randbytes(1 << 20)
        return self._part("blob", lambda path: path.write_bytes(megabyte * BLOB_MB))

    def rules(self) -> Path:
        return self._part("anchored.ini", lambda path: path.write_text(corpus.anchored_rules()))

    def log(self, lines: int) -> Path:
        entries = corpus.log_lines(self.tree(), lines)
        return self._part(f"log{lines}.jsonl", lambda path: path.write_text("".join(entries)))

    def _part(self, name: str, make: Callable[[Path], object]) -> Path:
        path, draft = self.root / name, self.root / "draft" / name
        if not path.exists():
            self.emptied("draft")
            make(draft)
            draft.rename(path)
            self.run(["sync", "--file-system", path])  # or its writeback would fall into a row
        return path

    def _make_tree(self, tree: Path, scale: int) -> None:
        corpus.write_sources(tree / "src", corpus.TREE_FILES)
        corpus.write_c_project(tree / "project", corpus.C_UNITS, corpus.C_FUNCTIONS)
        # git hashes a file again for as long as it is no older than the index.
        for path in tree.rglob("*"):
            os.utime(path, (PAST, PAST))
        for copy in range(1, scale):
            self.run(["cp", "-a", "src", f"src{copy}"], tree)
        self._commit(tree, GIT_SETTINGS)

    def _make_headers(self, tree: Path) -> None:
        tree.mkdir()
        self.run(["cp", "-R", "--preserve=timestamps", "/usr/include", tree])
        self._commit(tree, {})

    def _make_small_c_files(self, tree: Path) -> None:
        corpus.write_c_project(tree, corpus.SMALL_C_UNITS, 1)
        self._commit(tree, {})

    def _make_typescript(self, tree: Path) -> None:
        shutil.copytree(Path(__file__).with_name("typescript"), tree)
        (tree / ".gitignore").write_text("dist/\nnode_modules/\n")
        self._commit(tree, {})

    def _fill_npm_cache(self, cache: Path) -> None:
        """The one step that uses the network, with the user's own settings for npm."""
        scratch = shutil.copytree(self.typescript(), cache.with_name("install"))
        execute(["npm", "ci", "--cache", cache, *NPM_OPTIONS], scratch, os.environ)
        registry = execute(["npm", "config", "get", "registry"], scratch, os.environ)
        (cache / "registry").write_text(registry.output.strip())

    def _commit(self, tree: Path, settings: Mapping[str, str]) -> None:
        self.run(["git", "init", "-q"], tree)
        for key, value in settings.items():
            self.run(["git", "config", key, value], tree)
        # With this threshold the objects go straight into one pack, as in a fresh clone.
        self.run(["git", "-c", "core.bigFileThreshold=1", "add", "."], tree)
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        self.run(["git", *identity, "commit", "-q", "-m", "Add the tree"], tree)
