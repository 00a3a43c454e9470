#!/usr/bin/env bats

load harness

# user::rwx, group::rwx, other::r-x
GROUP_WRITES=0x0200000001000700ffffffff04000700ffffffff20000500ffffffff

@test "a default ACL takes the place of the umask, as on the host" {
	# shellcheck disable=SC2016
	local make='umask 077; for dir in shared plain; do touch $dir/f; mkdir $dir/d; mkfifo $dir/p; done'
	mkdir {w,o}/{shared,plain}
	setfattr -n system.posix_acl_default -v "$GROUP_WRITES" w/shared o/shared
	fenced "$make"
	(cd o && sh -ec "$make")
	same "$(stat -c %a w/{shared,plain}/{f,d,p} | xargs)" '664 775 664 600 700 600'
	same "$(stat -c %a o/{shared,plain}/{f,d,p} | xargs)" '664 775 664 600 700 600'
}

@test "programs with different umasks each get their own, side by side and for a held file" {
	# shellcheck disable=SC2016
	local make='umask $1; mkdir $1; cd $1; seq 300 | xargs touch; seq 301 400 | xargs mkdir'
	local mask pids=()
	# Runs with other rules have other views, whose threads work at once.
	for mask in 000 027 077; do
		mkdir "$T/$mask"
		hedgefs run -q -C "$W" --ro "$T/$mask" -- sh -ec "cd $W; $make" sh "$mask" 3>&- &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid"; done
	same "$(stat -c %a w/000/* | sort -u | xargs)" '666 777'
	same "$(stat -c %a w/027/* | sort -u | xargs)" '640 750'
	same "$(stat -c %a w/077/* | sort -u | xargs)" '600 700'
	same "$(fenced 'umask 027; mkdir .vscode; touch .vscode/f; stat -c %a .vscode .vscode/f' | xargs)" '750 640'
}
