#!/usr/bin/env bats
# Invalidations beside a pending question, which holds its directory's lock.

load listener

has_blocked_thread() {
	grep -qs '^State:.D' "/proc/$DAEMON"/task/*/status
}

# A name appears on the host in a directory that a waiting `touch` has locked.
block_an_invalidation() {
	mkdir w/locked w/free
	rules '[create]' 'ask = locked/*' '[ask]' 'timeout = 600'
	mount_view
	listen
	[[ ! -e m/locked/from-host && ! -e m/free/from-host ]]
	start touch m/locked/new
	wait_until asked 1
	DAEMON=$(daemon_pid)
	touch w/locked/from-host
	wait_until has_blocked_thread
}

@test "a blocked invalidation does not hold up those of other directories" {
	block_an_invalidation
	touch w/free/from-host
	wait_until test -e m/free/from-host
	reply '{"id":1,"answer":"once"}'
	job_ends 0
	wait_until test -e m/locked/from-host
}

@test "kill -9 of a daemon with a blocked invalidation leaves nobody waiting" {
	block_an_invalidation
	kill -KILL "$DAEMON"
	job_ends 1
	launcher_ends_with 1
	wait_until has_ended "$DAEMON"
	[[ ! -e w/locked/new ]]
}
