load harness
load undoing

# on_terminal CMD: what the shell command writes to a terminal.
on_terminal() {
	script -qec "$1" /dev/null </dev/null
}

@test "git apply takes the patch: text, binary, modes, links, renames and odd names" {
	sample_tree
	printf 'a\0b' >w/binary
	echo x | tee 'w/with space' w/$'tab\there' w/$'\xff' w/was-file
	cp -a w o/copy
	fenced 'printf c >>binary; printf "no newline" >>top; chmod +x top; ln -sfn tool src/link
		mv src/lib "li b"; rm src/main.c with* was-file; mkdir was-file; seq 9 >was-file/f
		mv tab* "qu\"ote"; : >empty; ln -s /etc/passwd out'
	in_w diff >turn.diff
	(cd o/copy && git apply ../../turn.diff)
	diff -r --no-dereference w o/copy
	[[ -x o/copy/top ]]
	holds "$(<turn.diff)" 'rename from src/lib/util.c'
	in_w undo
	(cd o/copy && git apply -R ../../turn.diff)
	diff -r --no-dereference w o/copy
}

@test "git apply takes changes without lines, whatever their folder is called" {
	local name
	for name in 'a b' 'x b' 't ' $'c\r' '"' '" '; do
		mkdir "w/$name" && echo "$name" >"w/$name/mode" && printf '%s\0' "$name" >"w/$name/binary"
	done
	cp -a w o/copy
	# shellcheck disable=SC2016 # the inner shell expands these
	fenced 'for d in *; do chmod +x "$d/mode"; : >"$d/empty"; echo >>"$d/binary"; done'
	holds "$(in_w diff --stat)" '18 files changed'
	in_w diff >turn.diff
	(cd o/copy && git apply ../../turn.diff)
	diff -r w o/copy
	same "$(find o/copy -type f -perm -100 | wc -l)" 6
}

@test "an older turn's patch is its own, whatever later turns and undos did" {
	fenced 'echo 1 >f'
	fenced 'echo 2 >>f'
	in_w diff >second
	fenced 'mv f g; echo 3 >>g'
	in_w diff 2 | diff second -
	in_w undo 1
	in_w diff 2 | diff second -
	holds "$(<second)" $' 1\n+2'
}

@test "--stat counts lines" {
	sample_tree
	fenced 'seq 3 >>top; rm src/main.c'
	run -0 in_w diff --stat
	holds "$output" 'top        |    3 +++'
	holds "$output" '2 files changed, 3 insertions(+), 1 deletion(-)'
	fenced 'mkdir only'
	run -0 --separate-stderr in_w diff --stat
	same "$output" ''
	# shellcheck disable=SC2154 # bats sets it
	holds "$stderr" 'the patch is empty'
}

@test "a live turn's patch does not end the turn" {
	mount_view
	echo 1 >m/f
	holds "$(in_w diff)" '+1'
	echo 2 >>m/f
	same "$(in_w turns --json | jq -r .state)" open
}

@test "an edit since is named, and a file that no turn made stays out" {
	fenced 'mkdir d; echo 1 >d/f'
	echo mine | tee -a w/d/f w/d/other
	run -0 in_w diff
	holds "$output" 'd/f has changed outside any turn'
	[[ $output != *d/other* ]]
}

@test "no configuration or attributes have a say in the patch" {
	git init -q "$T"
	git -C w init -q
	for config in "$HOME/.gitconfig" "$T/.git/config" w/.git/config; do
		git config -f "$config" diff.external "touch $O/ran"
		git config -f "$config" diff.context 0
		git config -f "$config" filter.x.clean "touch $O/ran"
	done
	echo 1 >w/f
	echo '* -diff' >"$T/.gitattributes"
	fenced 'echo "* -diff filter=x" >.gitattributes; echo 2 >>f'
	cd w
	holds "$(GIT_EXTERNAL_DIFF=false GIT_DIFF_OPTS=-u0 in_w diff)" $' 1\n+2'
	[[ ! -e $O/ran ]]
}

@test "files in .git folders are left out, and that is said" {
	git -C w init -q
	fenced 'echo 1 >f; git add f; git commit -qm f; git init -q nested'
	in_w diff >turn.diff 2>said
	same "$(grep ^diff turn.diff)" 'diff --git a/f b/f'
	holds "$(<said)" 'what turn 1 changed in .git'
	holds "$(<said)" 'files in .git folders'
}

@test "a file too large for a patch is left out, and that is said" {
	fenced 'echo 1 >f; truncate -s 1G image'
	in_w diff >turn.diff 2>said
	same "$(grep ^diff turn.diff)" 'diff --git a/f b/f'
	holds "$(<said)" 'not in the patch: image (File too large)'
}

@test "on a terminal the patch is coloured and inert; elsewhere it is exact" {
	fenced 'printf "\033]0;title\007\ttab \\\\n\n" >f'
	holds "$(in_w diff)" $'+\e]0;title\a\ttab \\n'
	holds "$(on_terminal 'hedgefs diff -C w')" $'\e[32m+\\x1b]0;title\\x07\ttab \\n\e[m'
	[[ $(NO_COLOR=1 on_terminal 'hedgefs diff -C w') != *$'\e'* ]]
}

@test "diff leaves no copies behind" {
	fenced 'echo 1 >f'
	in_w diff | head -c 1
	same "$(ls -A "$(journal)/diff")" ''
}
