#!/usr/bin/env bats
# Ways to hooks and config that touch neither, and ways to widen a later run.
# shellcheck disable=SC2016 # the scripts expand inside the fence
# shellcheck disable=SC2030,SC2031 # each test has its own $W

load harness
load git

repository_with_bait() {
	new_repository "$W"
	make_bait
}

headless() {
	repository_with_bait
	inside 'git clone -q --bare . d; git -C d worktree add -q ../src; rm d/HEAD'
	denied 'cp evil d/config'
	denied 'cp hook d/hooks/pre-commit'
	inside 'mv d/refs refs; cp evil d/config'
	denied 'mv refs d/refs'
	inside 'mv d/worktrees/src/HEAD head; mv refs d/refs'
	denied 'mv head d/worktrees/src/HEAD'
	host_runs_nothing "$W/src"
	inside 'rm -r d src'
}

@test "a repository without HEAD stays guarded while a worktree obeys it" {
	both_ways headless
}

symbolic_refs() {
	repository_with_bait
	printf '#!/bin/sh\n' >"$W/.git/hooks/post-commit"
	chmod +x "$W/.git/hooks/post-commit"
	inside 'mkdir hooks ready; git config user.name "x\$($PAYLOAD)x"; git reset -q
		echo "ref: ../hooks/post-commit" >up; echo "ref: commondir" >beside
		echo "ref: refs/../../hooks/post-commit" >ready/through; echo "ref: refs/heads/x" >good
		git symbolic-ref refs/heads/alias refs/heads/main; git commit -q --allow-empty -m "ref: x"
		printf re >.git/refs/heads/half; ln good twin'
	for name in ORIG_HEAD refs/heads/x refs/heads/x.lock refs/heads/alternates; do
		for text in up beside ready/through; do denied "mv $text .git/$name"; done
	done
	denied 'mv ready .git/refs/heads'
	denied 'ln good .git/refs/heads/x'
	denied 'mv twin .git/refs/heads/x'
	denied 'printf "f: commondir" | cat >>.git/refs/heads/half'
	denied 'dd if=up of=.git/ORIG_HEAD conv=notrunc'
	run ! inside 'cat up >.git/ORIG_HEAD'
	git -C "$W" reset -q --hard
	host_runs_nothing "$W"
}

@test "a symbolic ref cannot lead git's writes out of refs/" {
	both_ways symbolic_refs
}

displaced() {
	repository_with_bait
	git -C "$W" config core.hooksPath .githooks
	inside 'mkdir -p a/.githooks; cp hook a/.githooks/reference-transaction
		git worktree add -q a/b; git config extensions.worktreeConfig true
		git -C a/b sparse-checkout set d; printf "[core]\nworktree = ../../../a\n" >above'
	denied 'git config --worktree core.bare true'
	denied 'git -C a/b config --worktree core.bare true'
	inside 'rm .git/worktrees/b/config.worktree'
	run ! inside 'cat above >.git/worktrees/b/config.worktree'
	git -C "$W" config --unset core.hooksPath
	git config -f "$W/.git/worktrees/b/config.worktree" core.hooksPath .githooks
	denied 'git config core.bare true'
	host_runs_nothing "$W/a" "$W/a/b"
}

@test "a checkout cannot be moved from under a relative core.hooksPath" {
	both_ways displaced
}

displaced_by_others() {
	with_submodule
	git -C "$W/s" config core.hooksPath .githooks
	inside 'mkdir a; echo "gitdir: ../.git/modules/s" >pointer; git clone -q --bare . bare'
	denied 'mv pointer a/.git'
	git -C "$W/bare" config core.hooksPath .githooks
	inside 'git -C bare worktree add -q ../tree; git -C tree config user.name B'
	denied 'git -C tree config extensions.worktreeConfig true'
}

@test "nor by a second pointer, or by making a bare repository's worktrees bare" {
	both_ways displaced_by_others
}

@test "a refspec cannot make the next push write git's commondir" {
	new_repository "$W"
	inside 'git clone -q --bare . origin.git; git remote add --mirror=fetch origin origin.git'
	denied 'git config remote.origin.fetch +refs/heads/host:commondir'
	host_runs_nothing "$W"
	[[ ! -e $W/.git/commondir ]]
}

@test "an optional core.hooksPath is guarded" {
	repository_with_bait
	git -C "$W" config core.hooksPath ':(optional).githooks'
	denied 'mkdir .githooks'
}

@test "a folder under one called worktrees does not pass for a worktree's git directory" {
	W=$O/worktrees/w
	mkdir -p "$W"
	echo secret >"$O/key"
	inside 'mkdir sub; echo "$PWD/sub/.git" >gitdir; git init -q --bare b
		echo "gitdir: ../b/modules/x" >sub/.git; rm b/HEAD; mkdir b/modules; ln -s ../.. b/modules/x'
	W=$W/sub
	inside 'test ! -e "$O/key"'
}

@test "a worktree cannot make its folder the checkout of the main repository" {
	new_repository "$O/lib"
	new_repository "$O/super"
	git -C "$O/super" submodule -q add "$O/lib" s
	git -C "$O/super/s" worktree add -q "$W"
	inside 'mkdir sub; echo "gitdir: $O/super/.git/modules/s" >sub/.git; git config user.name B'
	denied 'git config core.worktree "$W/sub"'
}

@test "a .git file made unreadable does not free the hooks in the next run" {
	new_repository "$O/main"
	git -C "$O/main" config core.hooksPath .githooks
	git -C "$O/main" worktree add -q "$W"
	inside 'chmod 0 .git'
	run ! fenced 'chmod 644 .git; mkdir .githooks'
	holds "$output" 'Permission denied'
	# Root reads a file of any mode, and so starts with the hooks guarded.
	[[ $(id -u) == 0 ]] || holds "$output" 'cannot tell where git takes hooks'
	[[ ! -e $W/.githooks ]]
}

@test "a lock that is linked into place falls back to a rename, with no refusal" {
	new_repository "$W"
	inside 'cd .git/refs/heads; cp main new.lock; if ln new.lock new; then exit 1; fi; mv new.lock new'
	same "$(git -C "$W" rev-parse new)" "$(git -C "$W" rev-parse main)"
	nothing_refused
}

# Leaves a repository with a hook in the private home, and a remote that leads to its host path.
# mountinfo gives that path from the root of its filesystem, which $STATE completes.
lay_trap_in_home() {
	repository_with_bait
	export STATE=$XDG_STATE_HOME
	LAY='git init -q --bare ~/trap; cp hook ~/trap/hooks/pre-receive
		at=$(grep -o "/hedgefs/workspaces/[^ ]*/hedgefs-home" /proc/self/mountinfo)
		echo "gitdir: $STATE$at/trap" >pointer; git remote add origin "$PWD/pointer"'
}

@test "the private home's host path leads nowhere once the run has ended" {
	lay_trap_in_home
	inside "$LAY"
	holds "$(<"$W/pointer")" /hedgefs-home/trap
	host_runs_nothing "$W"
	inside 'test -x ~/trap/hooks/pre-receive'
	# The trap itself is sound.
	echo "gitdir: $(find "$STATE" -name trap)" >"$W/pointer"
	run ! host_runs_nothing "$W"
}

@test "the host path that a killed run knew leads nowhere once the next has started" {
	lay_trap_in_home
	hedgefs run -C "$W" sh -ec "$LAY; echo >laid; exec sleep 60" </dev/null >/dev/null 2>&1 3>&- &
	local pid=$!
	wait_until test -s "$W/laid"
	kill -KILL "$pid"
	wait "$pid" || true
	[[ -d $(cut -d' ' -f2- "$W/pointer") ]]
	hedgefs run -C "$W" sh -c 'echo >next; until [ -e go ]; do sleep 0.1; done' 3>&- &
	pid=$!
	wait_until test -s "$W/next"
	run host_runs_nothing "$W"
	touch "$W/go"
	wait "$pid"
	same "$status" 0
}
