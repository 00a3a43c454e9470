#!/usr/bin/env bats
# Saving a rules file while the view is mounted.

load harness

said() {
	(($(grep -c "$1" "$T/mount.out") >= ${2:-1}))
}

# await_reload [COUNT]
await_reload() {
	wait_until said 'rules were reloaded' "$@"
}

lists() {
	[[ $(ls m) == "$(printf '%s\n' "$@")" ]]
}

# At first the launcher looks by the clock; later it sleeps on inotify.
launcher_uses_inotify() {
	grep -qs '^inotify' "/proc/$LAUNCHER_PID"/fdinfo/*
}

@test "new rules hold for cached entries and open descriptors" {
	echo old | tee w/k w/h w/p
	mount_view
	same "$(cat m/h; ls m)" $'old\nh\nk\np'
	exec {held}>>m/k {plain}>>m/p
	rules '[write]' 'deny = k' '[read]' 'hide = h'
	await_reload
	refused 'Permission denied' bash -c "echo new >&$held"
	refused 'No such file' cat m/h
	# An open asks the daemon. What the kernel has cached of names goes a moment later.
	wait_until test ! -e m/h
	wait_until lists k p
	echo new >&"$plain"
	rules '# none'
	await_reload 2
	echo new >&"$held"
	exec {held}>&- {plain}>&-
	wait_until test -e m/h
	same "$(cat m/h w/k w/p | xargs)" "old old new old new"
}

@test "a file that is open can no longer be read once a rule denies it" {
	echo old | tee w/k w/p
	mount_view
	exec {held}<m/k {plain}<m/p
	rules '[read]' 'deny = k'
	await_reload
	# A direct read passes the kernel's cache, which is dropped a moment later.
	run dd iflag=direct status=none <&"$held"
	holds "$output" 'Permission denied'
	same "$(dd iflag=direct status=none <&"$plain")" old
	exec {held}<&- {plain}<&-
}

@test "every way of saving is noticed while the launcher sleeps" {
	mkdir o/real
	touch o/real/a.ini
	ln -s real/a.ini o/named.ini
	mount_view --rules o/named.ini
	wait_until launcher_uses_inotify
	count=0
	for save in 'mkdir -p home/.config/hedgefs; cp draft home/.config/hedgefs/rules.ini' \
		'cp draft o/real/a.ini' 'mv draft o/real/a.ini' \
		'mv draft o/b.ini; ln -sfn b.ini o/named.ini' 'cp draft w/.hedgefs.ini'; do
		count=$((count + 1))
		printf '[write]\ndeny = k%d\n' "$count" >draft
		sh -ec "$save"
		await_reload "$count"
		refused 'Permission denied' touch "m/k$count"
	done
	rm w/.hedgefs.ini
	await_reload 6
	touch m/k5
}

@test "a broken or missing file leaves the old rules, and says so" {
	printf '[write]\ndeny = k\n' >named.ini
	mount_view --rules named.ini
	printf '[write]\ndney = p\n' >named.ini
	wait_until said "old rules stay in force: $T/named.ini:2"
	refused 'Permission denied' touch m/k
	rm named.ini
	wait_until said "old rules stay in force: .*no such file"
	refused 'Permission denied' touch m/k
	printf '[write]\ndeny = p\n' >named.ini
	await_reload
	touch m/k
}

@test "an edited workspace file is untrusted until it is trusted again" {
	rules '[write]' 'deny = k*'
	printf '[write]\nallow = k*\n' >w/.hedgefs.ini
	hedgefs trust -C w
	mount_view
	touch m/k1
	echo '# edited' >>w/.hedgefs.ini
	await_reload
	said 'hedgefs trust'
	refused 'Permission denied' touch m/k2
	hedgefs trust -C w
	await_reload 2
	touch m/k2
}

@test "[external] and [sandbox] need a restart, and do not widen the view" {
	mkdir o/{new,read,gone}
	touch o/{new,read,gone}/f
	rules '[external]' "read = $O/read" "write = $O/gone"
	mount_view
	rules '[external]' "read = $O/new" "write = $O/read" '[write]' 'deny = k'
	await_reload
	said 'needs a restart'
	refused 'Permission denied' touch m/k
	refused 'No such file' stat "m/.external$O/new/f"
	refused 'Read-only' touch "m/.external$O/read/f"
	refused 'No such file' touch "m/.external$O/gone/f"
	rules '[external]' "read = $O/read" "write = $O/gone" '[sandbox]' 'network = on'
	await_reload 2
	said 'needs a restart' 2
}

@test "a reload keeps what git's configuration outside the view protects" {
	git init -q w
	mkdir w/hooks w/later
	git config --global core.hooksPath hooks
	mount_view
	rules '[write]' 'deny = k'
	await_reload
	refused 'Permission denied' touch m/hooks/pre-commit
	git -C w config core.hooksPath later
	wait_until test ! -w m/later
	refused 'Permission denied' touch m/later/pre-commit
	same "$(<mount.out)" "hedgefs: the rules were reloaded"
}

@test "a program that keeps changing git's configuration cannot hold off a reload" {
	git init -q w
	mount_view
	while [[ ! -e stop ]]; do git -C m config user.name "n$RANDOM"; done &
	rules '[write]' 'deny = k'
	code=0
	await_reload || code=$?
	touch stop
	wait $!
	same "$code" 0
}

@test "a command under run meets the new rules" {
	cd "$W"
	hedgefs run -- sh -c 'touch k; while test -w k; do sleep 0.02; done; touch p; echo x >k' \
		>"$T/mount.out" 2>&1 3>&- &
	wait_until test -e k
	rules '[write]' 'deny = k'
	wait_until has_ended $! || kill $!
	wait $! || true
	said 'k: Permission denied'
	same "$(cat k p)" ""
}
