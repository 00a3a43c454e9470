"""random_turns.py undo|kill|accept SEED: random work in runs and sessions, which undo must take back.

The work changes plain, protected and masked files of the workspace, which is the current folder.
"""
import ctypes
import fcntl
import json
import os
import random
import select
import signal
import subprocess
import sys

from random_work import FILES, apply_all, choose, describe, hedgefs, require, worker

PR_SET_CHILD_SUBREAPER = 36
IN_MOVED_TO, IN_CREATE, IN_DELETE = 0x80, 0x100, 0x200
OPERATIONS = 60
SESSION = ["--session", "s"]
VICTIMS = ["supervisor", "launcher", "process 1", "relay"]
LIBC = ctypes.CDLL(None)


def next_turn():
    return 1 + max((json.loads(line)["turn"] for line in hedgefs("turns", "--json").splitlines()), default=0)


def operations(dice):
    """The first two make sure that there is a turn, and a held change that no other one takes back."""
    sure = [["w", name, "", str(dice.random())] for name in ("mark", ".bashrc")]
    return json.dumps(sure + [choose(dice) for _ in range(OPERATIONS)])


def require_held():
    require(".bashrc" in hedgefs("held"), True, "the work left nothing held")


def plant(dice):
    hedgefs("discard", "-q", "--all")
    apply_all([choose(dice) for _ in range(40)] + [["w", ".env", "", "API_TOKEN=abc\n"]])


def seen_inside(*options):
    return json.loads(hedgefs("run", "-q", *options, "--", *worker(), input="[]"))["tree"]


def work(dice):
    how = dice.choice(["run", "session", "background"])
    command = worker()
    if how == "background":
        # It begins after its run has ended, when a later one gives it its input.
        hedgefs("run", "-q", *SESSION, "--", "sh", "-c",
                'mkfifo /tmp/in /tmp/out; "$@" >/tmp/out 2>/dev/null </tmp/in &', "-", *command)
        command = ["sh", "-c", "cat /tmp/out & cat >/tmp/in; wait; rm /tmp/in /tmp/out"]
    hedgefs("run", "-q", *(SESSION if how != "run" else []), "--", *command, input=operations(dice))
    require_held()


def review(dice):
    step = dice.choice(["keep", "keep", "keep", "accept", "accept", "discard"])
    if step != "keep":
        hedgefs(step, "-q", "--all")


def undo_round(dice):
    inside, points = seen_inside(*SESSION), []
    for _ in range(dice.randrange(1, 4)):
        # Undoing to a checkpoint takes the background's turns along, as a run's number does not.
        points.append((f"point-{dice.getrandbits(32)}", describe(".")))
        hedgefs("checkpoint", points[-1][0])
        work(dice)
        review(dice)
    last = describe(".")
    point, tree = dice.choice(points)
    hedgefs("undo", point)
    require(describe("."), tree, f"undo {point} gave another tree")
    hedgefs("redo")
    require(describe("."), last, "redo gave another tree")
    require_undone(*points[0], inside, SESSION)


def require_undone(turn, tree, inside, options):
    hedgefs("undo", str(turn))
    require(describe("."), tree, f"undo {turn} gave another tree")
    require(hedgefs("held", "--json"), "", f"undo {turn} left something held")
    require(seen_inside(*options), inside, f"after undo {turn} a run sees another tree")


def descendants(parent="self"):
    """The names of the processes below one, by their ids."""
    found = {}
    try:
        for task in os.listdir(f"/proc/{parent}/task"):
            for child in open(f"/proc/{parent}/task/{task}/children").read().split():
                found[int(child)] = open(f"/proc/{child}/comm").read().strip()
                found.update(descendants(child))
    except (FileNotFoundError, ProcessLookupError):
        pass
    return found


def named(processes, name):
    """The topmost, since process 1 forks."""
    return next(pid for pid in processes if processes[pid] == name)


def require_end(pid, name):
    try:
        fd = os.pidfd_open(pid)
    except ProcessLookupError:
        return
    require(select.select([fd], [], [], 60)[0], [fd], f"{name} is left")
    os.close(fd)


def stop():
    hedgefs("stop", "-q")
    for pid, name in descendants().items():
        require_end(pid, name)
    while descendants():
        os.wait()


def kill_round(dice, victim, session):
    tree, inside, turn = describe("."), seen_inside(), next_turn()
    stop()
    run = subprocess.Popen(["hedgefs", "run", "-q", "--allow-host", "good.test", *session, "--", *worker()],
                           stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, bufsize=0)
    while not {"python3", "hedgefs-relay"} <= set((processes := descendants()).values()):
        require(run.poll(), None, "the run ended before its work")
    supervisor = named(processes, "hedgefs-daemon")
    if victim == "session":
        pid = next(pid for pid in processes if pid != run.pid and "hedgefs-init" in descendants(pid).values())
    else:
        pid = {"supervisor": supervisor, "launcher": run.pid, "process 1": named(processes, "hedgefs-init"),
               "relay": named(processes, "hedgefs-relay")}[victim]
    run.stdin.write(operations(dice).encode() + b"\n")
    # The work goes on meanwhile, so the signal comes in the middle of a later operation.
    for _ in range(dice.randrange(2, OPERATIONS)):
        require(run.stderr.read(1), b".", "the work stopped by itself")
    os.kill(pid, signal.SIGKILL)
    if victim == "relay":
        run.stdin.close()
    require_end(run.pid, "the launcher")
    require(run.wait() == 0, victim == "relay", "only a run that lost no more than its network succeeds")
    session_stays = session and victim in ("launcher", "relay")
    for pid, name in processes.items():
        if name == "python3" or (pid != supervisor and not session_stays):
            require_end(pid, name)
    require([line for line in open("/proc/self/mounts") if os.environ["T"] in line], [], "a mount is left")
    require_held()
    require_undone(turn, tree, inside, [])


def kill_at(pid, folder, events):
    """Has the kernel send the signal within the call that causes such an event. Returns a descriptor."""
    fd = LIBC.inotify_init1(os.O_CLOEXEC)
    require(LIBC.inotify_add_watch(fd, folder.encode(), events) > 0, True, f"cannot watch {folder}")
    fcntl.fcntl(fd, fcntl.F_SETOWN, pid)
    fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC)
    return fd


def without_temporary(tree):
    """The file that was about to be renamed into place stays, until an undo."""
    return {path: state for path, state in tree.items() if ".hedgefs-" not in path}


def accept_round(dice):
    """The supervisor dies in the middle of an accept. Another finishes it, and undo takes both back."""
    tree, inside, point = describe("."), seen_inside(), f"point-{dice.getrandbits(32)}"
    hedgefs("checkpoint", point)
    work(dice)
    wanted = seen_inside()
    paths = [json.loads(line)["path"] for line in hedgefs("held", "--json").splitlines()]
    folder = os.path.dirname(dice.choice(paths))
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    events = dice.choice([IN_CREATE, IN_MOVED_TO, IN_DELETE | IN_MOVED_TO])
    supervisor = named(descendants(), "hedgefs-daemon")
    fd = kill_at(supervisor, folder, events)
    code = subprocess.run(["hedgefs", "accept", "-q", "--all"]).returncode
    os.close(fd)
    stop()
    require(without_temporary(seen_inside()), wanted, "a run sees another tree than before the accept")
    hedgefs("accept", "-q", "--all")
    # The host has the values that a run sees masked.
    require({**without_temporary(describe(".")), ".env": None}, {**wanted, ".env": None},
            "the second accept gave another tree")
    require_undone(point, tree, inside, [])
    return code != 0


def main(kind, seed):
    dice = random.Random(seed)
    FILES.append(".env")
    require(LIBC.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), 0, "cannot adopt orphans")
    kills = [(victim, []) for victim in VICTIMS] + [(victim, SESSION) for victim in VICTIMS + ["session"]]
    cut = []
    for number in range(int(os.environ.get("HEDGEFS_TEST_ROUNDS", len(kills)))):
        print(f"\nseed {seed}, round {number}", kills[number % len(kills)] if kind == "kill" else "", flush=True)
        plant(dice)
        if kind == "kill":
            kill_round(dice, *kills[number % len(kills)])
        elif kind == "accept":
            cut.append(accept_round(dice))
        else:
            undo_round(dice)
    require(any(cut), kind == "accept", "no accept was cut short")
    stop()


main(sys.argv[1], int(sys.argv[2]))
