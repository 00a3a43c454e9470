# Many runs at once.
# Runs alone: it takes all 128 inotify instances that a user has by default.

load harness
load sandbox

@test "64 runs at once share a workspace and its private home" {
	mkdir -p "$HOME/code/deep/w" "$HOME/tools"
	echo tool >"$HOME/tools/t"
	cd "$HOME/code/deep/w"
	for i in {1..64}; do
		start hedgefs run --ro "$HOME/tools" sh -ec "
			cat ~/tools/t >at.$i; touch ~/was.$i
			until [ -e ~/go ]; do sleep 1; done; git config user.name >name.$i"
	done
	for i in {1..64}; do wait_until test -s "at.$i" || fail "$(<"$T/out")"; done
	touch "$(private_home)/go"
	# shellcheck disable=SC2034 # read by ends_with
	for PID in "${STARTED[@]}"; do ends_with 0; done
	same "$(cat name.* | uniq -c | tr -s ' ')" ' 64 Test'
	same "$(find "$(private_home)" -name 'was.*' | wc -l)" 64
	same "$(<"$T/out")" ''
}
