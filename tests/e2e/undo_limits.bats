# The journal's limit, skip, other filesystems and damage.
load harness
load undoing

states() {
	in_w turns --json | jq -r '"\(.turn):\(.state)"' | xargs
}

# with_small_state SIZE SCRIPT: runs a bash script with the journal on a tmpfs of its own.
with_small_state() {
	local map=(--map-root-user)
	((EUID != 0)) || map=()
	mkdir -p "$XDG_STATE_HOME"
	export -f in_w fenced keep is picture describe_tree fail same holds states refused remember backing_unchanged
	unshare "${map[@]}" --mount bash -ec "mount -t tmpfs -o size=$1 tmpfs \"\$XDG_STATE_HOME\"; $2"
}

@test "the limit drops the oldest turns" {
	rules '[undo]' 'limit = 1M'
	in_w checkpoint start
	for n in 1 2 3 4; do
		head -c 400K /dev/urandom >"w/$n"
		keep "$n"
		fenced "rm $n"
	done
	same "$(states)" '3:done 4:done'
	(($(du -sk "$(journal)/turns" | cut -f1) <= 1024))
	refused "no longer reaches back" in_w undo start
	in_w undo
	is 4
}

@test "past the limit the work goes on, is warned of at once, and is never offered as whole" {
	rules '[undo]' 'limit = 1M'
	head -c 2M /dev/urandom >w/big
	echo small >w/small
	fenced 'touch earlier'
	start_run 'rm big' 'rm small'
	holds "$(<run.out)" 'big was not saved (the turn has reached [undo] limit'
	end_run
	same "$(ls w)" earlier
	same "$(states)" '1:done 2:incomplete'
	same "$(in_w turns --json | jq .complete | xargs)" 'true false'
	refused 'turn 2 is incomplete' in_w undo
	refused 'turn 2 is incomplete' in_w undo 1
	holds "$(in_w diff 2>&1)" 'incomplete, and so is the patch'
	holds "$(in_w undo --force 2>&1)" 'not restored: big'
	same "$(names w)" 'earlier small'
}

@test "a change that fails loses nothing, even if its path could not be saved" {
	rules '[undo]' 'limit = 1M'
	head -c 2M /dev/urandom >w/big
	run -0 fenced 'touch a; python3 -c "import os; os.truncate(\"big\", 2 ** 62)" 2>/dev/null || true'
	same "$output$(stat -c %s w/big) $(states)" '2097152 1:done'
}

@test "skip leaves paths out, and undo leaves them alone" {
	rules '[undo]' 'skip = target'
	mkdir w/target && echo old | tee w/target/o w/f
	fenced 'echo new >target/o'
	[[ ! -e $(journal) ]]
	fenced 'mkdir -p p/target; touch p/src p/target/o; mv f target/f; mv target/o o'
	in_w undo
	same "$(cd w && find . -type f | sort | xargs)" './f ./p/target/o ./target/f'
	same "$(<w/f)" old
}

@test "a journal on another filesystem works, by copying" {
	sample_tree
	with_small_state 10m 'keep first; fenced "rm -r src; echo x >top"; keep second
		in_w undo; is first; in_w redo; is second'
}

@test "a full disk under the journal stops no work, and the turn is incomplete" {
	head -c 2M /dev/urandom >w/big
	echo small >w/small
	# shellcheck disable=SC2016 # the inner shell expands these
	with_small_state 1m 'holds "$(fenced "rm big small" 2>&1)" "big was not saved (No space left"
		same "$(ls w)$(states)" 1:incomplete
		refused incomplete in_w undo
		cat /dev/zero >"$XDG_STATE_HOME/filler" 2>/dev/null || true
		holds "$(fenced "touch made" 2>&1)" "made was not saved (No space left"
		test -e w/made'
}

@test "an undo that cannot be recorded changes nothing" {
	head -c 2M /dev/urandom >o/big
	echo small >w/small
	rules '[external]' "read = $O"
	# shellcheck disable=SC2016 # the inner shell expands these
	with_small_state 1m 'fenced "touch a; cp $O/big big; touch z; rm small"; keep second
		holds "$(in_w undo 2>&1 || echo failed)" "No space left"
		is second'
}

@test "a damaged journal is refused before anything changes" {
	local damage
	while read -r damage; do
		start_again
		sample_tree
		fenced 'echo x >>top; rm src/main.c; touch new'
		(cd "$(journal)/turns/1" && eval "$damage")
		refused damaged in_w undo
		refused damaged in_w undo 1
	done <<-'END'
		printf X | dd of=log bs=1 seek=200 conv=notrunc status=none
		truncate -s -1 log
		truncate -s 100 log
		: >log
		rm log
		echo >>log
		cp -p 1 t; printf X 1<>1; touch -r t 1
		rm 1
		rm 2
		truncate -s 1 2
		ln -sf "$W/top" 1
	END
}

@test "a damaged turn is listed, and later turns can still be undone" {
	fenced 'touch a'
	: >"$(journal)/turns/1/log"
	fenced 'touch b'
	same "$(states)" '1:damaged 2:done'
	in_w undo
	same "$(ls w)" a
	refused damaged in_w undo --force
}

@test "a later release's journal is refused by name" {
	fenced 'touch a'
	printf 'hedgefs journal 2' 1<>"$(journal)/turns/1/log"
	refused 'later format' in_w undo
}

@test "a removed file that a program on the host kept writing is a conflict" {
	local fd
	exec {fd}>w/log
	echo 1 >&"$fd"
	fenced 'rm log'
	echo 2 >&"$fd"
	refused 'still being written' in_w undo
	in_w undo --force
	same "$(<w/log)" $'1\n2'
}

@test "a file removed while open in the view is saved as it was" {
	echo old >w/f
	keep first
	mount_view
	exec {fd}>>m/f
	in_w checkpoint
	rm m/f
	echo later >&"$fd"
	exec {fd}>&-
	in_w undo
	is first
}

@test "broken rules do not stand in the way of an undo" {
	fenced 'touch a'
	rules '[nonsense]'
	in_w undo
	[[ ! -e w/a ]]
}

@test "a journal written to the manual's version 1 is undone" {
	fenced true
	python3 "$BATS_TEST_DIRNAME/journal_v1.py" w "$(journal)" closed
	holds "$(in_w turns)" '1 created, 2 removed, 1 moved  a command'
	in_w undo
	same "$(names w) $(<w/link) $(stat -c '%a %Y' w/gone)" 'gone link old kept 640 1000000000'
}

@test "a turn that was open when the machine went down is incomplete" {
	fenced true
	python3 "$BATS_TEST_DIRNAME/journal_v1.py" w "$(journal)" rebooted
	same "$(states)" 1:incomplete
	refused incomplete in_w undo
	in_w undo --force
	same "$(names w)" 'gone link old'
}

@test "what a directory's move takes under skip is saved, and nothing skipped moves back" {
	rules '[undo]' 'skip = build/out' 'skip = **/gen/cache'
	for name in build gen; do
		mkdir -p w/src/{out,cache} && echo old | tee w/src/{out,cache}/f
		fenced "mv src $name; rm $name/*/f; touch $name/out/new $name/cache/new"
		in_w undo
		same "$(cd w/src && grep -rc '' | sort | xargs)" 'cache/f:1 out/f:1'
	done
	fenced 'mv src lib; mv build old-build'
	same "$(in_w turns --json | jq -sc 'last | [.moved, .removed]')" '[2,0]'
}

@test "a checkpoint that the limit has passed is refused, though no turn is left" {
	rules '[undo]' 'limit = 1M'
	head -c 700K /dev/urandom | tee w/a >w/b
	in_w checkpoint start
	fenced 'rm a'
	fenced ': >>b'
	same "$(states)" ''
	refused 'no longer reaches back' in_w diff start
	in_w checkpoint later
	fenced 'touch c'
	same "$(states)" 2:done
	refused 'no longer reaches back' in_w undo start
	holds "$(in_w turns)" 'checkpoint later'
	in_w undo later
	same "$(names w)" b
}

@test "a turn that came to nothing does not cut a checkpoint off" {
	in_w checkpoint start
	mount_view
	touch m/passing && rm m/passing
	fenced 'touch f'
	in_w undo start
	same "$(ls w)" ''
}

@test "an undo across turns that the limit has dropped is not offered as whole" {
	rules '[undo]' 'limit = 1M'
	head -c 700K /dev/urandom | tee w/a >w/b
	mount_view
	touch m/long
	fenced 'rm a'
	fenced 'rm b'
	same "$(states)" '1:open 3:done'
	refused 'turns up to 2 have been dropped' in_w undo 1
	in_w undo
	in_w undo --force
	same "$(names w)" b
}

@test "a huge sparse file that is opened and left alone does not hold up the turn's end" {
	truncate -s 1T w/image
	timeout -s KILL 60 hedgefs run -q -C w -- sh -c ': >>image'
	same "$(states)" ''
	touch -d @1 w/image
	fenced 'printf x | dd of=image bs=1 seek=512G conv=notrunc status=none; touch -d @1 image'
	same "$(states)" 1:done
}
