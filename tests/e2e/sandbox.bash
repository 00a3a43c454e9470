# shellcheck shell=bash
# What the tests of `hedgefs run` share. Load it after the harness. A test starts in $W.

setup() {
	fixture_setup
	STARTED=()
	IN_TMP=
	cd "$W" || return
}

teardown() {
	local pid failed=0
	close_terminal || failed=1
	for pid in "${STARTED[@]}"; do
		if [[ $(ps -o ppid= -p "$pid") -eq $$ ]]; then kill -KILL "$pid" || true; fi
	done
	wait_until no_view_mounted || true
	if [[ $IN_TMP ]]; then rm -rf "$IN_TMP"; fi
	fixture_teardown && return "$failed"
}

no_view_mounted() {
	! grep -qF " $T/" /proc/self/mounts
}

# start CMD...: in the background, with its output in $T/out and its id in $PID.
start() {
	"$@" </dev/null >>"$T/out" 2>&1 3>&- 4>&- &
	PID=$!
	STARTED+=("$PID")
}

# ends_with CODE: waits for $PID.
ends_with() {
	local code=0
	wait_until has_ended "$PID"
	wait "$PID" || code=$?
	same "$code" "$1" || fail "$(<"$T/out")"
}

# A folder of the test's own in the host's /tmp, as $IN_TMP.
make_in_tmp() {
	IN_TMP=$(mktemp -d /tmp/hedgefs-XXXXXX)
}

# The host's path of the private home, until the next run starts or ends.
private_home() {
	find "$XDG_STATE_HOME/hedgefs" -maxdepth 4 -name hedgefs-home
}
