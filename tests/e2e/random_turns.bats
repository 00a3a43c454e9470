#!/usr/bin/env bats
# Seeded random work with held changes and sessions, undone after its end or after a kill -9.

load harness
load sandbox

# The relay gets a network with no route out. Only root can make one without a user namespace.
play() {
	local namespaces=(--net --mount)
	if ((EUID != 0)); then namespaces+=(--map-root-user); fi
	unshare "${namespaces[@]}" python3 -B "$BATS_TEST_DIRNAME/random_turns.py" "$1" "${HEDGEFS_TEST_SEED:-1}"
}

@test "undo and redo give back each tree, whichever runs, sessions and accepts made it" {
	play undo
}

@test "after kill -9 of any process at a random point nothing is left, and undo restores the tree" {
	play kill
}

@test "after kill -9 of the supervisor within an accept nothing is lost, and undo restores the tree" {
	play accept
}
