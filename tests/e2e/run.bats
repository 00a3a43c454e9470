# `hedgefs run` as a command: arguments, exit codes, signals, the environment and its own end.
# shellcheck disable=SC2016 # scripts are expanded in the sandbox

load harness
load sandbox

@test "the command starts where the user stands, or at the workspace's root" {
	mkdir -p .git a/b
	cd a/b
	same "$(hedgefs run -- sh -c 'pwd -P; echo "$PWD"')" "$W/a/b"$'\n'"$W/a/b"
	cd "$O"
	same "$(hedgefs run -C "$W" pwd -P)" "$W"
}

@test "arguments arrive unchanged" {
	same "$(hedgefs run printf '[%s]' '' 'a b' $'x\ny' --net '$HOME')" $'[][a b][x\ny][--net][$HOME]'
	printf '#!/bin/sh\necho ran\n' >a=b
	chmod +x a=b
	same "$(hedgefs run ./a=b)" ran
}

@test "a quiet run prints nothing and leaves nothing in the workspace" {
	remember
	run -0 hedgefs run true
	same "$output" ''
	backing_unchanged
	same "$(find "$XDG_RUNTIME_DIR" -name 'view-*')" ''
}

@test "the exit code is the command's" {
	for code in 0 1 2 125 126 127 255; do
		run "-$code" hedgefs run sh -c "exit $code"
		same "$output" ''
	done
	run -143 hedgefs run sh -c 'kill -TERM $$'
	run -137 hedgefs run sh -c 'kill -KILL $$'
}

@test "126 and 127 are as in a shell" {
	touch plain
	run -127 hedgefs run no-such-program
	same "$output" 'hedgefs: no-such-program: command not found in the sandbox'
	run -127 hedgefs run ./absent
	run -126 hedgefs run ./plain
	same "$output" 'hedgefs: ./plain: Permission denied'
	run -126 hedgefs run /usr
}

@test "125 is hedgefs's own failure, and the command does not run" {
	run -125 hedgefs run -C "$T/absent" touch ran
	run -125 hedgefs run
	rules '[write]' 'nonsense = x'
	run -125 hedgefs run touch ran
	holds "$output" "$RULES:2"
	[[ ! -e ran ]]
}

@test "a start that fails leaves no process" {
	rules '[write]' 'nonsense = x'
	for _ in {1..20}; do
		# The tracer waits for every descendant.
		run -125 env ASAN_OPTIONS=detect_leaks=0 timeout 60 strace -f --seccomp-bpf -o /dev/null -e trace=none hedgefs run true
	done
}

@test "a Ctrl-Z that reaches the child that builds the root cannot leave the run stuck" {
	hedgefs run true
	# The kernel drops the signal in a process group without job control above it.
	set -m
	ASAN_OPTIONS=detect_leaks=0 timeout -s KILL 20 strace -f -o /dev/null -e trace=fsopen \
		-e inject=fsopen:signal=TSTP hedgefs run -q touch ran </dev/null
	set +m
	[ -e "$W/ran" ]
}

@test "when the seccomp filter cannot be loaded the command does not run" {
	hedgefs run true
	run -125 env ASAN_OPTIONS=detect_leaks=0 strace -f -o /dev/null -e trace=seccomp \
		-e inject=seccomp:error=EINVAL hedgefs run touch ran
	same "$output" 'hedgefs: cannot confine the command: Invalid argument'
	[ ! -e "$W/ran" ]
}

@test "without bubblewrap there is one line with the remedy" {
	run -125 env PATH="$T/bin" hedgefs run /bin/true
	same "${#lines[@]}" 1
	holds "$output" 'install the package bubblewrap'
}

@test "when bubblewrap fails the command does not run, and nothing stays mounted" {
	printf '#!/bin/sh\necho "bwrap: Unknown option --perms" >&2\nexit 1\n' >"$T/bin/bwrap"
	chmod +x "$T/bin/bwrap"
	run -125 hedgefs run touch ran
	same "${#lines[@]}" 1
	holds "$output" 'install version 0.6 or later'
	[[ ! -e ran ]]
	no_view_mounted
}

@test "signals reach the command" {
	for signal in TERM HUP USR1 USR2 INT QUIT; do
		rm -f ready
		start env --default-signal hedgefs run python3 -c "
import signal, sys, time
signal.signal(signal.SIG$signal, lambda *_: sys.exit(42))
open('ready', 'w').close()
while True: time.sleep(0.05)"
		wait_until test -e ready
		kill "-$signal" "$PID"
		ends_with 42
	done
}

@test "a signal that kills the command gives 128+N" {
	start hedgefs run sh -c 'touch ready; exec sleep infinity'
	wait_until test -e ready
	kill -TERM "$PID"
	ends_with 143
}

@test "the command blocks no signal, and ignores what the caller ignored" {
	same "$(hedgefs run grep ^SigBlk /proc/self/status)" $'SigBlk:\t0000000000000000'
	same "$(nohup hedgefs run sh -c 'kill -HUP $$; echo lives' 2>/dev/null </dev/null)" lives
	run -141 env --default-signal hedgefs run sh -c 'kill -PIPE $$'
}

@test "what the command leaves running ends with it" {
	touch held
	fenced 'flock held sh -c "touch ready; exec sleep infinity" & until [ -e ready ]; do sleep 0.01; done'
	flock -n held true
}

@test "orphans are reaped" {
	fenced 'pid=$(sh -c "true & echo \$!"); timeout 60 sh -c "while [ -e /proc/$pid ]; do sleep 0.01; done"'
}

@test "nothing is left after kill -9 of the launcher" {
	start hedgefs run sh -c 'setsid sleep infinity & touch ready; exec sleep infinity'
	wait_until test -e ready
	wait_until no_view_mounted
	processes=$(descendants "$PID")
	(($(wc -l <<<"$processes") >= 5))
	kill -KILL "$PID"
	for pid in $processes; do wait_until has_ended "$pid"; done
	same "$(find "$XDG_RUNTIME_DIR" -name 'view-*')" ''
}

@test "nothing is left after kill -9 of a launcher that is still setting up" {
	printf '#!/bin/sh\ntouch %s/ready\ncat <&3\n' "$T" >"$T/bin/bwrap"
	chmod +x "$T/bin/bwrap"
	start hedgefs run true
	wait_until test -e "$T/ready"
	wait_until grep -qF " $T/" /proc/self/mounts
	processes=$(descendants "$PID")
	kill -KILL "$PID"
	for pid in $processes; do wait_until has_ended "$pid"; done
	no_view_mounted
	same "$(find "$XDG_RUNTIME_DIR" -name 'view-*')" ''
}

has_no_process() {
	! pgrep -f "^hedgefs (run -C|mount -f) $W"
}

@test "no mount is left after kill -9 of a launcher that is in the midst of mounting" {
	# At each wait for the supervisor or fusermount3, and just after the mount.
	for call in recvmsg:when={1..3} sendto:when=1; do
		for words in "run -C $W sleep infinity" "mount -f $W $M"; do
			read -ra arguments <<<"$words"
			run -137 timeout 60 strace -o /dev/null -e "inject=$call:signal=KILL" hedgefs "${arguments[@]}"
			wait_until has_no_process
			no_view_mounted || fail "$words, at $call"
			hedgefs stop -C "$W"
			same "$(find "$XDG_RUNTIME_DIR" -name 'view-*')" ''
		done
	done
}

@test "a signal ends a set-up that hangs" {
	printf '#!/bin/sh\ntouch %s/ready\nexec sleep infinity\n' "$T" >"$T/bin/bwrap"
	chmod +x "$T/bin/bwrap"
	start hedgefs run true
	wait_until test -e "$T/ready"
	kill -TERM "$PID"
	ends_with 143
	no_view_mounted
}

@test "the sandbox ends when the supervisor is killed" {
	start hedgefs run sh -c 'touch ready; cd /; exec sleep infinity'
	wait_until test -e ready
	processes=$(descendants "$PID")
	kill -KILL "$(daemon_pid)"
	ends_with 125
	holds "$(<"$T/out")" 'the supervisor was killed'
	for pid in $processes; do wait_until has_ended "$pid"; done
}

@test "variables pass, but for those that the rules unset" {
	rules '[sandbox]' 'unset = AWS_*' 'unset = COLOUR'
	run -0 env AWS_REGION=1 COLOUR=2 COLOURS=3 'odd.name=a b' hedgefs run env
	holds "$output" COLOURS=3
	holds "$output" 'odd.name=a b'
	[[ $output != *AWS_REGION* && $output != *COLOUR=2* ]]
}

@test "an unset variable is nowhere in the sandbox's /proc" {
	rules '[sandbox]' 'unset = COLOUR'
	export COLOUR=sesame-1 SHOWN=sesame-2
	same "$(fenced 'cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | grep -ao "sesame-[0-9]" | sort -u')" sesame-2
}

@test "variables that would lead nowhere are dropped" {
	python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("../o/s")'
	export SSH_AUTH_SOCK=$O/agent EDITOR_SOCKET=$O/s DOCKER_HOST=unix://$O/d
	export TMPDIR=$O CARGO_HOME=/usr/local/cargo XDG_CACHE_HOME=/absent GOCACHE=$HOME/go PIP_CACHE_DIR=$W/pip
	same "$(fenced 'echo "$SSH_AUTH_SOCK$EDITOR_SOCKET$DOCKER_HOST$TMPDIR$CARGO_HOME$XDG_CACHE_HOME$XDG_RUNTIME_DIR"')" ''
	same "$(fenced 'echo "$GOCACHE $PIP_CACHE_DIR"')" "$HOME/go $W/pip"
}
