# undo, redo, turns and checkpoint. The other undo_*.bats have the rest.
load harness
load undoing

@test "rm -rf src is undone exactly, and redone" {
	sample_tree
	setfattr -n user.note -v kept w/src/main.c
	keep first
	(cd w && hedgefs run -- rm -rf src)
	keep second
	in_w undo
	is first
	in_w redo
	is second
	in_w undo
	is first
}

@test "npm install of a local tarball is undone exactly" {
	mkdir -p o/package/lib
	echo '{"name":"p","version":"1.0.0","bin":{"p":"lib/p.js"}}' >o/package/package.json
	printf '#!/usr/bin/env node\nconsole.log("ran")\n' >o/package/lib/p.js
	tar -C o -czf w/p.tgz package
	echo '{"name":"app","version":"1.0.0"}' >w/package.json
	keep first
	fenced 'npm install --offline --no-audit --no-fund --no-update-notifier ./p.tgz'
	same "$(w/node_modules/.bin/p)" ran
	keep second
	in_w undo
	is first
	in_w redo
	is second
	same "$(w/node_modules/.bin/p)" ran
}

@test "a run that changes nothing leaves nothing" {
	sample_tree
	fenced 'cat src/main.c; ls -R' >/dev/null
	[[ ! -e $(journal) ]]
	fenced 'echo x >tmp; rm tmp; mkdir d; rmdir d; : >>top; rmdir src 2>/dev/null || true'
	same "$(find "$(journal)" -mindepth 2)" ""
	refused 'nothing to undo' in_w undo
	refused 'nothing to redo' in_w redo
}

@test "--no-undo records nothing" {
	hedgefs run -C w --no-undo -- touch f
	[[ -e w/f && ! -e $(journal) ]]
}

@test "the journal cannot be seen or changed inside the fence" {
	fenced 'touch f'
	rules '[external]' 'write = /'
	run ! fenced "ls '$(journal)'"
	holds "$output" 'No such file'
	[[ -d $(journal)/turns/1 ]]
}

@test "turns tells when, the command and the counts" {
	sample_tree
	hedgefs run -C w -- sh -c 'rm top; echo x >>src/main.c; touch a b; mv src/lib lib'
	same "$(in_w turns --json | jq -c '[.turn, .kind, .state, .complete, .created, .modified, .removed, .moved]')" \
		'[1,"run","done",true,2,1,1,1]'
	holds "$(in_w turns)" "$(date +%Y-)"
	holds "$(in_w turns)" "2 created, 1 modified, 1 removed, 1 moved  sh -c 'rm top; echo"
}

@test "undo goes back a turn at a time, an older turn rewinds all since, and redo retraces" {
	keep 0
	for n in 1 2 3; do
		fenced "echo $n >>f; mkdir d$n; mv d$n e$n"
		keep "$n"
	done
	in_w undo
	is 2
	in_w undo 1
	is 0
	refused 'undone already' in_w undo 2
	in_w redo
	is 2
	in_w redo
	is 3
	refused 'nothing to redo' in_w redo
	in_w undo
	is 2
	refused "no turn or checkpoint '99'" in_w undo 99
}

@test "new work ends redo, and the undo's own number goes back to before both" {
	fenced 'echo 1 >f'
	keep first
	in_w undo
	fenced 'echo 2 >g'
	refused "'hedgefs undo -C $W 2' goes back" in_w redo
	in_w undo 2
	is first
}

@test "undone turns are passed over, so an edit to their files is no conflict" {
	fenced 'echo 1 >f'
	fenced 'echo 2 >g'
	in_w undo
	echo mine >w/g
	in_w undo
	same "$(ls w) $(<w/g)" 'g mine'
}

@test "--dry-run lists the steps and changes nothing" {
	sample_tree
	fenced 'rm top; touch new; mv src lib; chmod 600 lib/main.c'
	remember
	same "$(in_w undo --dry-run | sort | grep -v Would)" \
		$'move    lib -> src\nremove  new\nreset   src/main.c\nrestore top'
	backing_unchanged
	same "$(in_w turns --json | jq -r .state)" "done"
}

@test "each kind of later change is a conflict, and then nothing changes" {
	local edit
	while read -r edit; do
		start_again
		sample_tree
		fenced 'echo x >>src/main.c; rm top; mkdir out; touch out/o; mv src/lib lib'
		(cd w && eval "${edit%% #*}")
		refused "conflict: ${edit##*# }" in_w undo
		refused 'nothing was changed' in_w undo --dry-run
	done <<-'END'
		echo y >>src/main.c # src/main.c has changed
		chmod +x src/main.c # src/main.c has changed
		cp -p src/main.c ../t; printf I 1<>src/main.c; touch -r ../t src/main.c # src/main.c has changed
		rm src/main.c # src/main.c has been removed
		echo mine >top # top has been created
		touch out/mine # out/mine was made by no turn
		mkdir src/lib # src/lib has been created
		rm -r lib # lib has been removed
	END
}

@test "an edit between two turns stops an undo across it" {
	fenced 'echo 1 >f'
	echo mine >>w/f
	fenced 'echo 2 >>f'
	refused 'f has changed since turn 1' in_w undo 1
	in_w undo
	same "$(<w/f)" $'1\nmine'
	refused 'f has changed since turn 1' in_w undo
}

@test "a later change elsewhere, or inside a directory that only moved, is kept" {
	sample_tree
	fenced 'mv src lib; touch new; echo x >t; rm t; : >>top'
	echo mine | tee w/other w/lib/main.c w/t w/top
	in_w undo
	same "$(cat w/other w/src/main.c w/t w/top | uniq -c)" '      4 mine'
	[[ ! -e w/new ]]
}

@test "--force goes ahead, and keeps what it overwrote" {
	sample_tree
	keep first
	fenced 'echo x >>top; mkdir out'
	echo mine >>w/top
	mkdir w/out/sub && echo mine >w/out/sub/f
	keep edited
	run -0 in_w undo --force
	holds "$output" 'kept in turn 2'
	is first
	holds "$(in_w diff 2)" '-mine'
	in_w redo
	is edited
}

@test "nothing is written through a link planted since, at the file or at a parent" {
	local plant
	while read -r plant; do
		start_again
		sample_tree
		mkdir -p o/lib && echo theirs | tee o/main.c o/lib/util.c >/dev/null
		keep first
		fenced 'echo x >>src/main.c; rm src/lib/util.c'
		(cd w && eval "$plant")
		describe_tree o >outside
		refused 'has become a link' in_w undo
		in_w undo --force
		describe_tree o | diff outside -
		same "$(cat w/src/main.c w/src/lib/util.c)" $'int main;\nint util;'
	done <<-'END'
		ln -sf "$O/main.c" src/main.c
		ln -sf ../../o/main.c src/main.c
		ln -sf "$O/dangling" src/main.c
		ln -s "$O/dangling" src/lib/util.c
		rm -r src/lib; ln -s "$O/lib" src/lib
		rm -r src; ln -s ../o src
		rm -r src; ln -s ../o/dangling src
	END
}

@test "nothing is changed through a hard link planted since" {
	touch w/f w/g
	echo theirs | tee o/f o/g
	fenced 'chmod 600 f; echo x >g'
	chmod 640 o/f
	ln -f o/f o/g w
	in_w undo --force
	same "$(stat -c %a o/f w/f) $(<o/g)" $'640\n644 theirs'
}

@test "a link is recorded as a link, and nothing of its target is kept" {
	echo 'outside secret' >o/f
	ln -s "$O/f" w/out
	ln -s "$O" w/dir
	keep first
	fenced 'rm out dir'
	run ! grep -r 'outside secret' "$XDG_STATE_HOME"
	[[ $(in_w diff) != *secret* ]]
	in_w undo
	is first
}

@test "names that shared an inode share one again, and a store's file is never changed" {
	echo 1 >w/a && ln w/a w/b
	echo store >o/blob && ln o/blob w/m.js
	keep first
	fenced 'rm a b; echo x >>m.js'
	in_w undo
	is first
	[[ w/a -ef w/b ]]
	same "$(<o/blob)" store
}

@test "a link made in the view changes with its other name in a later turn, seen or not" {
	mount_view
	mkdir m/d && echo 1 >m/a && ln m/a m/d/b && ln m/a m/c
	in_w checkpoint
	keep first
	echo 2 >>m/a
	same "$(<w/d/b)" $'1\n2'
	chmod 0 m/d
	in_w checkpoint
	echo 3 >>m/a
	in_w checkpoint
	echo 4 >>m/a
	in_w undo 2
	is first
}

@test "an edit after an undo does not reach the journal" {
	echo old >w/f
	fenced 'rm f'
	in_w undo
	echo mine >>w/f
	holds "$(in_w diff 1)" $'@@ -1 +0,0 @@\n-old'
}

@test "read-only and closed directories and files are restored" {
	mkdir -p w/ro/sub w/shut && touch w/ro/sub/f w/shut/f
	echo hidden >w/write-only
	chmod 444 w/ro/sub/f && chmod 555 w/ro/sub w/ro && chmod 200 w/write-only
	keep first
	fenced 'chmod -R u+w ro; rm -r ro; mkdir -p n/n; touch n/n/f; chmod 0 n/n n
		rm shut/f; chmod 0 shut; echo x >write-only; chmod 555 .'
	keep second
	in_w undo
	is first
	in_w redo
	is second
}

@test "a workspace that the turn closed is undone once it is open again" {
	sample_tree
	keep first
	fenced 'rm -r src; chmod 0 .'
	if ((EUID != 0)); then
		run -1 in_w undo
		holds "$output" 'open it with chmod u+rwx'
		chmod u+rwx w
	fi
	in_w undo
	is first
}

@test "a directory moved out of .git is removed, and --no-git leaves .git alone" {
	git -C w init -q && mkdir w/.git/stuff && echo 1 >w/.git/stuff/f
	keep first
	fenced 'mv .git/stuff stuff; echo 2 >>stuff/f'
	in_w undo --no-git
	[[ ! -e w/stuff && ! -e w/.git/stuff ]]
	in_w undo --git
	is first
}

@test "changes outside come back, and so does what was moved out" {
	sample_tree
	rules '[external]' "write = $O"
	echo old >o/f
	keep first
	fenced "echo changed >$O/f; mv src $O/src"
	holds "$(in_w undo --dry-run)" "restore $O/f"
	in_w undo
	is first
	same "$(names o) $(<o/f)" 'f old'
}

@test "--into rewinds a copy, however it was made, and leaves the workspace" {
	sample_tree
	fenced 'rm -r src/lib; echo x >>top; touch new; mv src s'
	keep second
	cp -r w o/copy
	in_w undo --into o/copy
	is second
	same "$(names o/copy) $(cat o/copy/top o/copy/src/lib/util.c | xargs)" 'src top top int util;'
	same "$(in_w turns --json | jq -r .state)" "done"
	hedgefs redo -C o/copy
	diff -r --no-dereference w o/copy
	printf T 1<>o/copy/top
	refused 'top has changed' in_w undo --into o/copy
	refused 'apart from the workspace' in_w undo --into w/s
	refused 'o/none' in_w undo --into o/none
}

@test "a checkpoint ends a live mount's turn, and its name is a place to go back to" {
	mount_view
	in_w checkpoint start
	keep 0
	echo 1 >m/f
	same "$(in_w turns --json | jq -r .state)" open
	in_w checkpoint one
	keep 1
	refused "nothing to undo since checkpoint 'one'" in_w undo one
	echo 2 >>m/f
	in_w checkpoint
	echo 3 >>m/f
	same "$(in_w turns --json | jq -c .checkpoints | xargs)" '[one] [] []'
	holds "$(in_w diff one)" $' 1\n+2\n+3'
	in_w undo one
	is 1
	same "$(<m/f)" 1
	in_w undo start
	is 0
	run -2 in_w checkpoint 12
	run -2 in_w checkpoint ../x
}

@test "a file that stays open is saved again after a checkpoint" {
	local fd
	mount_view
	exec {fd}>m/f
	echo 1 >&"$fd"
	in_w checkpoint
	echo 2 >&"$fd"
	in_w undo
	echo 3 >&"$fd" || true
	exec {fd}>&-
	same "$(<w/f)" 1
	in_w redo
	same "$(<w/f)" $'1\n2'
}

@test "in a view the commands mean its workspace, and inside a run they refuse" {
	mkdir w/d
	cp "$HEDGEFS" w/program
	mount_view
	(cd m/d && touch f && hedgefs checkpoint)
	same "$(hedgefs turns -C m --json | jq -r .state)" "done"
	refused 'from inside the fence' fenced './program undo'
	(cd m/d && hedgefs undo)
	[[ ! -e w/d/f ]]
}

@test "an undo can write its messages into the view" {
	mount_view
	echo 1 >m/f
	in_w checkpoint
	echo mine >w/f
	timeout -s KILL 60 hedgefs undo -C w 1 2>>m/said || true
	holds "$(<w/said)" 'f has changed since turn 1'
}

@test "overlapping runs are undone one by one" {
	echo 0 >w/f
	keep first
	start_run 'echo a >a; echo a >>f' true
	fenced 'echo b >b; echo b >>f'
	end_run
	in_w undo
	same "$(names w) $(xargs <w/f)" 'a f 0 a'
	in_w undo
	is first
}

@test "undoing one run never loses what an overlapping one wrote later" {
	echo 0 >w/f
	keep first
	mount_view
	echo a >>m/f
	start_run 'echo b >>f' true
	echo a >>m/f
	end_run
	refused 'f was also changed, at the same time, by turn 1' in_w undo
	in_w undo 1
	is first
}

@test "a run that goes on after another has moved its directory is still undone exactly" {
	mkdir w/d w/other && echo d >w/d/f && echo other >w/other/f
	keep first
	mount_view
	echo a >>m/d/f
	fenced 'mv d e; mv other d'
	wait_until grep -qx other m/d/f
	echo a >>m/d/f
	in_w undo 1
	is first
}

@test "a killed supervisor's turn is closed by the next run, as things then stand" {
	sample_tree
	keep first
	start_run 'rm -r src; echo x >>top' true
	kill -KILL "$(daemon_pid)"
	wait "$RUN_PID" || true
	keep killed
	fenced 'echo y >>top'
	same "$(in_w turns --json | jq -r .state | xargs)" 'killed done'
	in_w undo
	is killed
	in_w undo
	is first
}

@test "an undo that is killed is rolled back before the next run starts" {
	sample_tree
	fenced 'rm -r src; touch a b c'
	keep second
	run ! traced unlinkat:signal=KILL:when=2 undo
	run ! is second
	run -0 fenced 'ls'
	same "$output" "hedgefs: rolled back an undo or redo that did not finish; 'hedgefs diff 3' shows what that replaced"$'\na\nb\nc\ntop'
	is second
}

@test "an undo that fails or gets Ctrl-C rolls back at once" {
	local fault
	sample_tree
	fenced 'rm -r src; touch a b c'
	keep second
	for fault in sendfile:error=ENOSPC:when=2 symlinkat:error=EIO symlinkat:signal=INT; do
		run -1 traced "$fault" undo
		holds "$output" 'rolled back'
		is second
	done
}

@test "a long restore shows its progress" {
	sample_tree
	fenced 'rm -r src'
	run -0 traced mkdirat:delay_exit=600000 undo
	holds "$output" 'hedgefs: restoring, '
	holds "$output" '% (step '
}

@test "odd names and a tree deeper than PATH_MAX are undone, and stay inert" {
	local names=($'new\nline' $'\e[31m' $'\xff\xfe' "$(printf 'n%.0s' {1..255})" '-rf' 'a"b\c')
	(cd w && touch -- "${names[@]}" && for _ in {1..20}; do mkdir "${names[3]/n/d}" && cd "${names[3]/n/d}" || exit; done && echo deep >f)
	deep() { find w -mindepth 1 -printf '%p %y %m\n' -name f -execdir cat {} + | sort | cksum; }
	before=$(deep)
	hedgefs run -C w -- find . -mindepth 1 -delete -name $'\e[31m'
	same "$(ls -A w)" ''
	run -0 in_w diff
	holds "$output" 'not in the patch: d'
	[[ $(in_w undo --dry-run; in_w turns) != *[$'\e\xff']* ]]
	in_w undo
	same "$(deep)" "$before"
}

@test "--into a copy with its own times finds no conflict in a file that was edited, then moved" {
	fenced 'echo 1 >f'
	fenced 'echo 2 >>f'
	fenced 'mv f g'
	cp -r w o/copy
	echo $'1\nX' >o/copy/g
	refused 'g has changed' in_w undo --into o/copy 2
	cp w/g o/copy && touch -d @1 o/copy/g
	in_w undo --into o/copy 2
	same "$(names o/copy) $(<o/copy/f)" 'f 1'
}

@test "--into a folder in another workspace's view never means all of that workspace" {
	echo 1 >w/f
	fenced 'rm f'
	mkdir o/copy
	W=$O mount_view
	refused 'by its real path' in_w undo --into m/copy
	in_w undo --into o/copy
	same "$(names o) $(<o/copy/f)" 'copy 1'
}

# An ACL by which the owner gets nothing, and the tests' own group, by name, everything.
closing_acl() {
	local group
	group=$(printf %08x "$(id -g)" | sed -E 's/(..)(..)(..)(..)/\4\3\2\1/')
	echo "0x0200000001000000ffffffff04000000ffffffff08000700${group}10000700ffffffff20000000ffffffff"
}

@test "a default ACL that the turn set neither stops the undo nor reaches what comes back" {
	sample_tree
	fenced "rm -r src top; setfattr -n system.posix_acl_default -v $(closing_acl) ."
	in_w undo
	same "$(cat w/top w/src/lib/util.c)" $'top\nint util;'
	same "$(getfattr -m posix_acl w/top w/src/main.c)" ''
}

@test "a rollback says where the edits that it overwrote are kept" {
	fenced 'touch a b c'
	run ! traced unlinkat:signal=KILL:when=3 undo
	echo mine | tee w/{a,b,c}
	holds "$(in_w turns 2>&1)" "'hedgefs diff 3' shows what that replaced"
	holds "$(in_w diff 3)" '-mine'
}

@test "a linked file's private copy takes nothing from a default ACL" {
	echo store >o/blob && ln o/blob w/f
	setfattr -n system.posix_acl_default -v "$(closing_acl)" w
	fenced 'echo x >>f'
	same "$(getfattr -m posix_acl w/f)$(stat -c %a w/f) $(<o/blob)" '644 store'
}

@test "an edit in a directory that the turn closed is a conflict, however soon it comes" {
	local edit='import os, subprocess
subprocess.run(["hedgefs", "run", "-q", "--", "sh", "-ec", "echo turn >d/f; chmod 0 d"], check=True)
os.chmod("d", 0o700); os.write(os.open("d/f", os.O_WRONLY), b"my edit"); os.chmod("d", 0)'
	mkdir w/d && echo old >w/d/f
	for _ in {1..10}; do
		(cd w && python3 -c "$edit")
		run -1 in_w undo
		chmod 700 w/d && rm w/d/f && echo old >w/d/f
	done
}

@test "an edit in a directory that the turn closed is a conflict" {
	mkdir w/d && echo old >w/d/f
	fenced 'echo turn >d/f; chmod 0 d'
	chmod 700 w/d && echo 'my edit' >w/d/f && chmod 0 w/d
	run -1 in_w undo
	holds "$output" 'conflict: d/f has changed'
	chmod 700 w/d
	same "$(<w/d/f)" 'my edit'
}
