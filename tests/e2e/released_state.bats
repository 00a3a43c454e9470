#!/usr/bin/env bats
# The state that release 0.1.0 wrote opens whole. released/make-state.sh shows what is in it.

load harness

# with_released_state FUNCTION [SCENARIO]: calls it in /srv/w, where the state was written.
with_released_state() {
	export -f "${1?}" same holds fail
	# shellcheck disable=SC2016
	unshare --map-root-user --mount bash -ec '
		mount -t tmpfs -o mode=755 none /srv
		tar -C /srv -xzf -
		export HOME=/srv/home
		unset XDG_CONFIG_HOME XDG_STATE_HOME
		cd /srv/w
		"$0"' "$1" <"$BATS_TEST_DIRNAME/released/${2:-state}-0.1.0.tar.gz"
}

read_everything() {
	same "$(hedgefs turns --json | jq -sc 'flatten | map(.turn)')" '[1,2,3,4,5,6]'
	holds "$(hedgefs diff 1)" $'-old edited\n+new'
	holds "$(hedgefs diff 1)" '-old removed'
	holds "$(hedgefs diff 6)" $'-old killed\n+new'
	holds "$(hedgefs diff named)" $'-old beside\n+new'
	same "$(hedgefs log --json | jq -r 'select(.outcome == "refused") | .path' | sort -u)" \
		/srv/w/frozen
	same "$(hedgefs run -q -- cat /srv/home/.note /srv/docs/manual)" $'private\nold manual'
}

@test "released state: the turns, the log, the private home and the trust are all there" {
	with_released_state read_everything
}

undo_everything() {
	# What the killed turn left in its file was never recorded.
	hedgefs undo --force 6
	same "$(<killed)" 'old killed'
	hedgefs undo --git 1
	for name in edited removed committed undone beside killed; do
		same "$(<"$name")" "old $name"
	done
	same "$(git log --format=%s; git --no-optional-locks status -s; git fsck --no-dangling 2>&1)" first
	# That release kept nothing of a --rw path.
	same "$(</srv/o/outside)" new
	hedgefs redo
	same "$(cat edited created committed beside undone | xargs)" 'new new new new old undone'
	same "$(git log --format=%s | xargs)" 'second first'
}

@test "released state: every turn can be undone, and redone" {
	with_released_state undo_everything
}

undo_the_undo() {
	hedgefs undo --force 5
	same "$(<undone)" new
}

@test "released state: what an undo replaced comes back" {
	with_released_state undo_the_undo
}

move_it() {
	hedgefs turns >/dev/null
	mv /srv/w /srv/moved
	cd /srv/moved || return
	holds "$(hedgefs diff 1)" '-old removed'
	hedgefs trust
	same "$(hedgefs run -q -- cat /srv/home/.note)" private
}

@test "released state: once opened, it follows its project" {
	with_released_state move_it
}

replace_it() {
	local state=(/srv/home/.local/state/hedgefs/workspaces/*)
	mv /srv/w /srv/old
	# The clock of file times must have ticked since the state was unpacked.
	touch /srv/unpacked
	until mkdir /srv/w && [[ /srv/w -nt /srv/unpacked ]]; do rmdir /srv/w; done
	cd /srv/w || return
	hedgefs run -q -- test ! -e /srv/home/.note
	same "$(hedgefs turns --json | jq -s 'flatten | length')" 0
	same "$(cat "${state[0]}"/home-*/hedgefs-home/.note)" private
}

@test "released state: a project made after its last use does not get it" {
	with_released_state replace_it
}

undo_overlaps() {
	# The third was killed in another boot, so its log may lack changes.
	same "$(hedgefs turns --json | jq -r .state | xargs)" 'done done incomplete'
	holds "$(hedgefs diff 2)" $' long\n+short'
	holds "$(hedgefs diff 2)" 'rename to e/f'
	holds "$(hedgefs diff 3)" $'-old killed\n+new'
	hedgefs undo --force
	same "$(cat killed short | xargs)" 'old killed short'
	holds "$(hedgefs undo 2>&1 || true)" 'd was also changed, at the same time, by turn 1'
	hedgefs undo 1
	same "$(echo *) / $(cat shared long short d/f | xargs)" \
		'd killed long shared short / old shared old long old short old f'
	hedgefs redo
	same "$(cat shared e/f | xargs)" 'old shared long short old f long later'
	hedgefs run -q -- touch next
	same "$(hedgefs turns --json | jq -s '.[-1].turn')" 7
}

@test "released state: overlapping turns and a killed one are listed, shown and undone" {
	with_released_state undo_overlaps overlaps
}

drop_first_turn() {
	local journal=(/srv/home/.local/state/hedgefs/workspaces/*/journal)
	# That release notes the latest turn that its limit took at this offset.
	printf '\2' | dd of="${journal[0]}/board" bs=1 seek=65568 conv=notrunc status=none
	rm -r "${journal[0]}"/turns/[12]
	holds "$(hedgefs diff named 2>&1 || true)" "no longer reaches back to checkpoint 'named'"
	[[ ! -e ${journal[0]}/board ]]
}

@test "released state: the turns that the limit has dropped are still known" {
	with_released_state drop_first_turn
}
