# File watchers in a run or on a mount hear of the changes that did not come through their view.
# shellcheck disable=SC2016 # scripts are expanded later

load harness
load sandbox

WATCH=(inotifywait --monitor --recursive --event 'create,delete,move,modify,attrib,close_write'
	--format '%e %w%f')

# watching CMD...: starts inotifywait on "." behind these words.
watching() {
	start "$@" "${WATCH[@]}" .
	wait_until grep -q 'Watches established' "$T/out"
}

heard() {
	wait_until grep -qxF -- "$1" "$T/out" || fail "$(<"$T/out")"
}

# Replays keep their order, so all earlier ones have been heard after this.
catch_up() {
	mkdir "$W/mark$((++MARKS))"
	heard "CREATE,ISDIR ./mark$MARKS"
}

stop_watching() {
	kill "$PID"
	wait_until has_ended "$PID"
}

every_kind_is_heard() {
	echo more >>"$W/src/old"
	heard 'MODIFY ./src/old'
	heard 'CLOSE_WRITE,CLOSE ./src/old'
	echo more >>"$W/script"
	heard 'MODIFY ./script'
	chmod 600 "$W/src/old"
	heard 'ATTRIB ./src/old'
	echo new >"$W/src/new"
	heard 'CREATE ./src/new'
	mv "$W/src/new" "$W/moved"
	heard 'MOVED_FROM ./src/new'
	heard 'MOVED_TO ./moved'
	echo saved >"$W/src/.tmp"
	mv "$W/src/.tmp" "$W/src/old"
	heard 'MOVED_TO ./src/old'
	rm "$W/src/old"
	heard 'DELETE ./src/old'
	ln -s moved "$W/link"
	heard 'CREATE ./link'
	rmdir "$W/empty"
	heard 'DELETE,ISDIR ./empty'
	catch_up
}

project() {
	mkdir src empty
	echo old >src/old
	install /dev/null script
}

@test "a watcher in a run hears each kind of change on the host, and none is logged or journaled" {
	project
	watching hedgefs run -q --log "$T/log" --
	every_kind_is_heard
	same "$(hedgefs run -- sh -c 'cat moved link; ls src')" $'new\nnew'
	stop_watching
	run -1 grep -E 'src|script|moved|link|empty|mark' "$T/log"
	run -1 grep -E "src|script|moved" <(hedgefs diff --stat 2>&1)
}

@test "a watcher on a mount hears each kind of change on the host" {
	project
	mount_view
	watching env -C "$M"
	every_kind_is_heard
	stop_watching
	unmount_view
}

@test "a change by a run with other rules is heard, and one in the same view is heard once" {
	watching hedgefs run -q --
	hedgefs run -q --ro "$O" -- sh -c 'echo x >other'
	heard 'CREATE ./other'
	hedgefs run -q -- sh -c 'mkdir same && mv same same2 && rmdir same2'
	catch_up
	same "$(grep same "$T/out")" 'CREATE,ISDIR ./same
MOVED_FROM,ISDIR ./same
MOVED_TO,ISDIR ./same2
DELETE,ISDIR ./same2'
}

@test "a long write in the view is not taken for the host's, and is closed once" {
	watching hedgefs run -q --
	for name in {1..4}; do
		hedgefs run -q -- dd if=/dev/zero of="big$name" bs=1M count=128 status=none
		catch_up
		same "$(grep -c "CLOSE_WRITE.*big$name" "$T/out")" 1
		rm "big$name"
	done
}

@test "no event tells of a hidden name" {
	rules '[read]' 'hide = secret*'
	watching hedgefs run -q --
	echo x >secret1
	mv secret1 shown
	heard 'CREATE ./shown'
	mv shown secret2
	heard 'DELETE ./shown'
	rm secret2
	catch_up
	run -1 grep secret "$T/out"
}

@test "a late replay leaves alone the file that has taken the name since" {
	echo old >file
	mkdir dir
	watching hedgefs run -q --
	kill -STOP "$PID"
	rm -r file dir
	echo new >file
	mkdir dir
	touch gone
	mv gone renamed
	echo again >gone
	remember
	kill -CONT "$PID"
	heard 'MODIFY ./gone'
	backing_unchanged
	same "$(hedgefs run -q -- sh -c 'cat file gone && touch dir/x && ls dir')" $'new\nagain\nx'
}

@test "a suspended run does not keep events from another" {
	start hedgefs run -q -- sh -c 'echo up; exec sleep infinity'
	heard up
	kill -STOP "$PID"
	watching hedgefs run -q --
	catch_up
}

@test "a command cannot pose as the thread that replays" {
	watching hedgefs run -q --
	kill -STOP "$PID"
	cat >pose.py <<'END'
import errno, fcntl, os, struct
size = struct.calcsize("ii4096s4096s")
root = os.open(".", os.O_RDONLY)
print("asking", flush=True)
while not os.path.exists("done"):
    try:
        fcntl.ioctl(root, 2 << 30 | size << 16 | ord("h") << 8 | 0xE2, bytearray(size))
        raise SystemExit("was given a replay")
    except OSError as error:
        assert error.errno == errno.ENODATA, error
END
	local watcher=$PID
	start hedgefs run -q -- python3 pose.py
	heard asking
	for n in {1..20}; do touch "file$n"; done
	kill -CONT "$watcher"
	catch_up
	touch "done"
	ends_with 0
	same "$(grep -c '^CREATE ./file' "$T/out")" 20
}

@test "every file of a branch switch is heard" {
	git init -q
	mkdir d{0..9}
	touch d{0..9}/keep
	for n in d{0..9}/{old,both}{1..70}; do echo one >"$n"; done
	git add . && git commit -qm one && git switch -qc other
	rm d?/old*
	for n in d{0..9}/{new,both}{1..70}; do echo two >"$n"; done
	git add -A && git commit -qm two && git switch -q main
	watching hedgefs run -q --
	git switch -q other
	catch_up
	same "$(grep '^DELETE ./d./old' "$T/out" | sort -u | wc -l)" 700
	same "$(grep '^CREATE ./d./new' "$T/out" | sort -u | wc -l)" 700
	same "$(grep '^MODIFY ./d./both' "$T/out" | sort -u | wc -l)" 700
	same "$(hedgefs run -q -- git status --short)" ''
}

@test "an edit is heard although the host's queue of reports overflowed" {
	mkdir src noise
	echo old >src/file
	touch noise/{a,b}
	rules '[read]' 'hide = noise/*'
	watching hedgefs run -q --
	hedgefs run -q -- cat src/file
	kill -STOP "$(daemon_pid)"
	python3 -c 'import os
for n in range(int(open("/proc/sys/fs/inotify/max_queued_events").read()) + 1):
    os.utime("noise/" + "ab"[n % 2])'
	echo new >src/file
	kill -CONT "$(daemon_pid)"
	heard 'MODIFY ./src/file'
}

@test "Node's watch of one file goes on after an atomic save, and reads the new content" {
	echo one >file
	start hedgefs run -q -- node -e 'const fs = require("fs")
		fs.watch("file", () => console.log(fs.existsSync("file") ? fs.readFileSync("file", "utf8").trim() : "gone"))
		console.log("up")'
	heard up
	echo two >file
	heard two
	sed -i s/two/three/ file
	heard three
	echo four >file
	heard four
	rm file
	heard gone
}

@test "vitest --watch runs again for an edit on the host, as it does outside" {
	use_tools node
	echo 'export const n = 1' >n.js
	echo 'import { n } from "./n.js"; test("n", () => { console.log("saw " + n) })' >n.test.js
	start env NO_COLOR=1 hedgefs run -q --ro "$TOOLS" -- vitest --watch --globals --pool threads
	wait_until grep -q 'Waiting for file changes' "$T/out"
	echo 'export const n = 2' >n.js
	heard 'saw 2'
	sed -i s/2/3/ n.js
	heard 'saw 3'
}
