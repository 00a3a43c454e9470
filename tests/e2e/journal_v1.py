"""Writes a turn as docs/journal.md describes version 1, with none of the program's code.

usage: journal_v1.py WORKSPACE JOURNAL closed|rebooted
The turn removed `gone` and the link `link`, made `made`, and moved `old` to `new`.
"""

import os
import struct
import sys
import zlib
from pathlib import Path

workspace, journal, how = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
log = bytearray(b"hedgefs journal 1\n")


def add(kind: int, path: str = "", text: str = "", *numbers: int) -> None:
    body = struct.pack(f"<BBQ{len(numbers)}Q", kind, len(numbers), len(log), *numbers)
    body += f"{path}\0{text}\0".encode()
    size = 12 + len(body)
    log.extend(struct.pack("<III", size, size ^ 0xFFFFFFFF, zlib.crc32(body)) + body)


def state(name: str) -> list[int]:
    st = (workspace / name).lstat()
    seconds, nanoseconds = divmod(st.st_mtime_ns, 10**9)
    start = [st.st_mode, st.st_uid, st.st_gid, st.st_size, seconds, nanoseconds]
    return [*start, st.st_ctime_ns, st.st_ino, st.st_nlink]


(workspace / "made").write_text("new\n")
(workspace / "new").mkdir()
owner = [os.getuid(), os.getgid()]
content = b"kept\n"

add(1, "a command", "", 1, 10**18, 1)
add(2, "gone", "", 0o100640, *owner, 5, 10**9, 0, 0, 1, 1, 1, 2**32 + zlib.crc32(content), 4096)
add(2, "link", "gone", 0o120777, *owner, 4, 10**9)
add(5, "old", "new", *state("new"))
add(2, "made")
if how == "closed":
    add(10)
    add(11, "made", "", *state("made"))
    add(11, "new", "", *state("new"))
    add(12, "", "", 4, 10**18, 12288, 1, 0, 2, 1, 0, 0)

turn = journal / ("turns" if how == "closed" else "open") / "1"
turn.mkdir(parents=True)
(turn / "log").write_bytes(log)
(turn / "1").write_bytes(content)
