# The host's dependency caches are read under `hedgefs run`, and written privately.
# shellcheck disable=SC2016 # scripts are expanded in the sandbox
# shellcheck disable=SC2030,SC2031 # each test has its own variables

load harness
load sandbox
load tools

CHANGE_EACH='for place; do
	grep -qx host "$place/old" "$place/gone" || { echo "unread: $place"; exit 1; }
	echo run >>"$place/old"; echo run >"$place/new"; rm "$place/gone"; chmod 700 "$place"
done'
FIND_EACH='for place; do
	grep -qx run "$place/old" && test -s "$place/new" -a ! -e "$place/gone" || echo "lost: $place"
done'

# The changes must last in the private home, also beyond the supervisor, and only there.
changes_stay_private() {
	local place
	(($# > 10))
	for place; do write_file "$place/old" host && write_file "$place/gone" host; done
	remember_home
	same "$(hedgefs run sh -ec "$CHANGE_EACH" sh "$@" 2>&1)" ''
	hedgefs stop
	same "$(hedgefs run sh -ec "$FIND_EACH" sh "$@" 2>&1)" ''
	home_unchanged
}

@test "every cache is read from the host and written privately, and check names it" {
	mapfile -t PLACES < <(usual_places CACHE INSTALLS)
	changes_stay_private "${PLACES[@]}"
	run -0 hedgefs check
	for place in "${PLACES[@]}"; do holds "$output" "write privately: $place"; done
	hedgefs forget
	same "$(find "$XDG_STATE_HOME/hedgefs" -name 'home-*' -o -name caches)" ''
}

@test "so is every cache that a variable moves out of the home" {
	moved_places "$O" CACHE INSTALLS
	changes_stay_private "${PLACES[@]}"
	same "$(fenced 'touch "$CARGO_HOME/.package-cache"; echo "$CARGO_HOME $GOMODCACHE"')" "$CARGO_HOME $GOMODCACHE"
	[[ ! -e $CARGO_HOME/.package-cache ]]
}

@test "so is one that the user's settings move, unless a command can write those" {
	write_file "$HOME/.npmrc" "cache = $O/npm"$'\r\n'"store-dir=$O/store"
	write_file "$XDG_CONFIG_HOME/go/env" "GOPATH=$O/go"$'\n'"GOCACHE=$O/absent"
	write_file "$XDG_CONFIG_HOME/uv/uv.toml" 'cache-dir = "~/uv" # here'
	for place in "$O"/{npm/_cacache,store,go/pkg/mod} "$HOME/uv"; do
		write_file "$place/a" host
		same "$(fenced "touch $place/b; cat $place/a")" host
	done
	same "$(fenced 'grep ^GO ~/.config/go/env')" "GOPATH=$O/go"
	write_file "$O/private/a" sesame
	echo "cache-dir = \"$O/private\"" >uv.toml
	ln -sf "$W/uv.toml" "$XDG_CONFIG_HOME/uv"
	fenced "test ! -e $O/private"
}

@test "a session takes new settings along, and no run once a rule hides its cache" {
	write_file "$HOME/.cache/uv/a" sesame
	write_file "$HOME/.npmrc" a=0
	hedgefs run --session s true
	write_file "$HOME/.npmrc" a=1
	hedgefs run --session s grep -q a=1 "$HOME/.npmrc"
	rules '[read]' 'hide = ~/.cache/uv'
	run -125 hedgefs run --session s grep -q sesame "$HOME/.cache/uv/a"
	hedgefs stop
}

@test "no cache brings along what lies beside it, nor logs and private files" {
	mapfile -t PLACES < <(usual_places CACHE INSTALLS)
	for place in "${PLACES[@]}"; do
		write_file "$place/package" host
		write_file "${place%/*}/credentials.toml" sesame
	done
	for place in $(usual_places INSTALLS); do write_file "$place/.env" sesame && write_file "$place/notes" sesame 600; done
	for file in .npm/_logs/1.log .cache/pre-commit/pre-commit.log .m2/settings-security.xml \
		.gradle/daemon/1.log .cache/ms-playwright/mcp-chrome-1/Cookies; do
		write_file "$HOME/$file" sesame
	done
	fenced 'grep -q host ~/.cache/pre-commit/package; ! grep -Rs sesame ~'
	write_file "$HOME/go/bin/later" sesame 600
	chmod 644 "$HOME/go/bin/notes"
	same "$(fenced 'grep -Rls sesame ~')" "$HOME/go/bin/notes"
}

@test "a private file that the host puts among programs stays out of a run that is under way" {
	mapfile -t PLACES < <(usual_places INSTALLS)
	for place in "${PLACES[@]}"; do write_file "$place/bin/tool" public 755 && write_file "$place/log" public; done
	start hedgefs run -q sh -c 'touch ready; until [ -e go ]; do sleep 0.01; done; grep -Rhs -e public -e sesame ~'
	wait_until test -e ready
	for place in "${PLACES[@]}"; do
		for file in notes bin/notes; do write_file "$place/$file" sesame 600; done
		for file in .env api_token.txt .git/config; do write_file "$place/$file" sesame; done
		chmod 600 "$place/log" && echo sesame >>"$place/log"
	done
	touch go
	ends_with 0
	same "$(uniq -c "$T/out" | xargs)" "$((2 * ${#PLACES[@]})) public"
	same "$(fenced 'ls -A ~/go/bin ~/go/bin/bin | xargs')" "$HOME/go/bin: bin $HOME/go/bin/bin: tool"
}

# Each change follows a run, in a session that keeps the overlay.
programs_follow_the_host() {
	local bin=$1
	inside() { hedgefs run -q --session s sh -ec "cd $bin; $1"; }
	write_file "$bin/a" 'echo one' 755 && write_file "$bin/b/c" two && ln -s a "$bin/link"
	same "$(inside './link; cat b/c')" $'one\ntwo'
	rm -r "${bin:?}"/*
	write_file "$bin/a/c" three && write_file "$bin/b" 'echo four' 755 && ln -s b "$bin/link"
	same "$(inside './link; cat a/c; rm b; echo five >b; cat b')" $'four\nthree\nfive'
	rm -r "$bin"/{a,link}
	same "$(inside ls)" b
	same "$(<"$bin/b")" 'echo four'
	hedgefs stop
}

@test "programs follow the host's, which are linked and not copied" {
	programs_follow_the_host "$HOME/go/bin"
	same "$(stat -c %h "$HOME/go/bin/b")" 2
	write_file "$HOME/go/bin/data" one 755 && fenced true
	chmod 644 "$HOME/go/bin/data" && fenced true
	same "$(stat -c %h "$HOME/go/bin/data")" 1
	hedgefs forget
	same "$(stat -c '%h %a' "$HOME/go/bin/b")" '1 755'
}

programs_are_copied() {
	mkdir "$GOBIN" && mount -t tmpfs none "$GOBIN"
	programs_follow_the_host "$GOBIN"
	truncate -s 300M "$GOBIN/large" && chmod 755 "$GOBIN/large"
	write_file "$GOBIN/notes" sesame 600
	hedgefs run sh -c 'cd "$GOBIN"; ls | xargs; touch new' || hedgefs stop
}

@test "programs on another filesystem are copied, and too many are read-only" {
	export -f programs_are_copied programs_follow_the_host write_file same fail
	GOBIN=$O/programs run -0 unshare -Urm bash -ec programs_are_copied
	holds "$output" $'b large\ntouch'
	holds "$output" "$O/programs is read-only, since over 256 MiB of it cannot be hard-linked"
}

@test "what the host adds or replaces is seen by the next run, while another goes on" {
	cache=$HOME/.cache/uv
	write_file "$cache/a/one" one
	start hedgefs run -q --session s sh -c "cd $cache/a; cat two ../b/x; mkdir ../c; touch $W/ready; exec sleep 600"
	wait_until test -e ready
	write_file "$cache/a/two" two && write_file "$cache/b/x" x && write_file "$cache/c/y" y
	write_file "$cache/a/new" uno && mv "$cache/a/new" "$cache/a/one"
	same "$(hedgefs run --session s sh -c "cd $cache; cat a/one a/two b/x c/y | xargs; cat later 2>/dev/null")" 'uno two x y'
	write_file "$cache/later" later
	same "$(fenced "cat $cache/later")" later
	hedgefs stop
}

@test "runs with different rules share one overlay" {
	write_file "$HOME/.cache/uv/old" host
	start hedgefs run -q --ro "$O" sh -c 'stat -c %d ~/.cache/uv >first; until [ -e ~/.cache/uv/new ]; do sleep 0.01; done'
	wait_until test -s first
	same "$(fenced 'touch ~/.cache/uv/new; stat -c %d ~/.cache/uv')" "$(<first)"
	ends_with 0
}

@test "a cache that the host has made anew is shown once no run has the old one" {
	write_file "$HOME/.cache/uv/old" host
	start hedgefs run -q sh -c 'echo run >~/.cache/uv/own; touch ready; until [ -e go ]; do sleep 0.01; done'
	wait_until test -e ready
	rm -r "$HOME/.cache/uv"
	write_file "$HOME/.cache/uv/new" host
	run -1 hedgefs run cat "$HOME/.cache/uv/new"
	holds "$output" 'another run still shows an earlier folder'
	touch go
	ends_with 0
	same "$(fenced 'cat ~/.cache/uv/*')" $'host\nrun'
}

@test "after kill -9 of the supervisor the next run has its caches, with what was written" {
	write_file "$HOME/.cache/uv/old" host
	start hedgefs run -q sh -c 'echo run >~/.cache/uv/own; touch ready; exec sleep 600'
	wait_until test -e ready
	kill -KILL "$(daemon_pid)"
	ends_with 125
	same "$(fenced 'cat ~/.cache/uv/*')" $'host\nrun'
}

@test "a database that a run has only opened does not hide the host's later entries" {
	for db in "$HOME"/{.cache/pre-commit/db.db,.gradle/caches/modules-2/metadata-2.1/a.bin}; do
		mkdir -p "${db%/*}"
		sqlite3 "$db" 'create table repos(n); insert into repos values(1)'
		same "$(fenced "sqlite3 $db 'select count(*) from repos'")" 1
		sqlite3 "$db" 'insert into repos values(2)'
		same "$(fenced "sqlite3 $db 'select count(*) from repos'")" 2
	done
}

@test "the newer of a private program, snapshot or index and the host's wins" {
	files=("$HOME"/{go/bin/tool,.m2/repository/a/b/1-SNAPSHOT/b.jar,.cargo/registry/index/a/.cache/b,.cache/uv/simple-v1/a})
	write_file "$HOME/go/bin/removed" first
	for file in "${files[@]}"; do write_file "$file" first && write_file "$file-kept" first; done
	hedgefs run -q --session s sh -ec 'rm ~/go/bin/removed; for file; do echo run | tee "$file" >"$file-kept"
		touch -d 2001-01-01 "$file-kept"; done' sh "${files[@]}"
	fenced 'test ! -e ~/go/bin/removed'
	for file in "${files[@]}" "$HOME/go/bin/removed"; do write_file "$file" second; done
	rm "$HOME/go/bin/tool" && write_file "$HOME/go/bin/tool" second && touch -d 2001-01-01 "$HOME/go/bin/tool"
	same "$(hedgefs run --session s cat "${files[@]}" "$HOME/go/bin/removed" | uniq)" second
	same "$(hedgefs run cat "${files[@]/%/-kept}" | uniq)" run
	hedgefs stop
}

@test "a folder that a run has made anew keeps its files, since the host's do not show in it" {
	jar=$HOME/.m2/repository/a/b/b.jar
	write_file "$jar" first
	fenced "rm -r ~/.m2/repository/a; mkdir -p ${jar%/*}; echo run >$jar"
	write_file "$jar" second
	same "$(fenced "cat $jar")" run
}

@test "a program that the host replaces is seen, even with the same size and time" {
	for word in one two; do
		for mode in 644 755; do
			write_file "$HOME/go/bin/new" $word $mode && touch -d @0 "$HOME/go/bin/new"
			mv "$HOME/go/bin/new" "$HOME/go/bin/$mode"
		done
		same "$(fenced 'cat ~/go/bin/* | xargs')" "$word $word"
	done
}

@test "what a run has installed with pnpm stays once the host installs too" {
	pnpm=$HOME/.local/share/pnpm
	write_file "$pnpm/store/a" host
	fenced "cd $pnpm; mkdir global; echo run >global/own; ln -s global/own tool"
	write_file "$pnpm/global/hosts" host
	same "$(fenced "cd $pnpm; cat tool global/hosts | xargs")" 'run host'
}

@test "an index is searched for older files each time that the host has fetched a package" {
	registry=$HOME/.cargo/registry
	write_file "$registry/index/a/b" 1 && write_file "$registry/cache/a/b-1.crate" 1
	for version in 2 3; do
		fenced "echo run >$registry/index/a/b"
		same "$(fenced "cat $registry/index/a/b")" run
		write_file "$registry/index/a/b" $version && write_file "$registry/cache/a/b-$version.crate" $version
		same "$(fenced "cat $registry/index/a/b")" $version
	done
}

@test "a link in the private home does not lead the search for older files to the host" {
	write_file "$O/old" kept && touch -d yesterday "$O/old"
	fenced "mkdir -p ~/.m2/repository; ln -s $O ~/.m2/repository/a"
	write_file "$HOME/.m2/repository/a/old" host
	remember
	fenced true
	backing_unchanged
}

@test "npm cleans its cache, and the next run has the host's and what was added since" {
	cache=$HOME/.npm/_cacache
	for root in '' "$O/npm"; do
		if [[ $root ]]; then export npm_config_cache=$root && cache=$root/_cacache; fi
		write_file "$cache/hosts" host
		remember_home
		fenced "touch $cache/before; ln -s $O $cache/link"
		fenced "npm cache clean --force --silent; test ! -e $cache; mkdir $cache; touch $cache/after"
		same "$(fenced "ls $cache/ | xargs")" 'after hosts'
		fenced 'npm cache clean --force --silent'
		same "$(fenced "ls $cache/")" hosts
		home_unchanged
	done
}

@test "a cache that a session has cleaned stays so until that ends" {
	write_file "$HOME/.npm/_cacache/hosts" host
	hedgefs run -q --session s sh -ec 'cd ~/.npm; rm -r _cacache; mkdir _cacache; touch _cacache/after'
	same "$(fenced 'ls ~/.npm/_cacache/')" after
	hedgefs stop
	same "$(fenced 'ls ~/.npm/_cacache/ | xargs')" 'after hosts'
}

@test "what the private home held before stays, and caches = off shows that alone" {
	fenced 'mkdir -p ~/.npm/_cacache/d; echo run >~/.npm/_cacache/d/own'
	write_file "$HOME/.npm/_cacache/d/hosts" host
	same "$(fenced 'cat ~/.npm/_cacache/d/*')" $'host\nrun'
	rules '[sandbox]' 'caches = off'
	printf '[sandbox]\ncaches = on\n' >.hedgefs.ini
	same "$(fenced 'cat ~/.npm/_cacache/d/*')" run
}

@test "hide and deny hold for caches" {
	write_file "$HOME/.m2/repository/corp/a" sesame
	write_file "$HOME/.cache/uv/a" sesame
	write_file "$HOME/.cache/pip/a" sesame
	write_file "$HOME/go/bin/tool" sesame 755
	write_file "$HOME/.npm/_cacache/a" host
	ln -s .cache/pip/a "$HOME/alias"
	rules '[read]' 'hide = ~/.m2/repository/corp' 'deny = ~/.cache/uv' 'hide = ~/alias' 'deny = ~/go/bin/tool'
	run -0 hedgefs run sh -c 'grep -q host ~/.npm/_cacache/a && ! grep -Rs sesame ~'
	holds "$output" "the cache $HOME/.m2/repository is left out"
}

@test "a cache that a person exposes is the host's own" {
	write_file "$HOME/.cargo/registry/a" host
	hedgefs run -q --rw "$HOME/.cargo" touch "$HOME/.cargo/registry/b"
	[[ -e $HOME/.cargo/registry/b ]]
}

@test "a cache behind a link is found, but not behind one that a command could make" {
	write_file "$O/cache/uv/a" host
	ln -s "$O/cache" "$HOME/.cache"
	same "$(fenced 'touch ~/.cache/other ~/.cache/uv/b; cat ~/.cache/uv/a')" host
	ln -s "$O/cache/uv" planted
	GOMODCACHE=$W/planted refused 'No such file' fenced "cat $O/cache/uv/a"
	ln -s "$W/planted" "$HOME/go-cache"
	GOMODCACHE=$HOME/go-cache refused 'No such file' fenced 'cat ~/go-cache/a'
}

@test "a link that a command leaves in the private home does not lead an overlay to the host" {
	mkdir "$O/_cacache"
	fenced "ln -s $O ~/.npm"
	write_file "$HOME/.npm/_cacache/a" host
	remember
	fenced 'echo run >~/.npm/_cacache/b'
	backing_unchanged
}

# Refuses fsconfig(FSCONFIG_SET_FLAG), as a kernel does that has no overlays for users.
OLD_KERNEL='import ctypes as c, os, sys
class Argument(c.Structure): _fields_ = [("index", c.c_uint), ("op", c.c_int), ("a", c.c_uint64), ("b", c.c_uint64)]
lib = c.CDLL("libseccomp.so.2"); lib.seccomp_init.restype = c.c_void_p
rules = c.c_void_p(lib.seccomp_init(0x7fff0000))
call = lib.seccomp_syscall_resolve_name(b"fsconfig")
assert lib.seccomp_rule_add_array(rules, 0x50000 + 22, call, 1, c.byref(Argument(1, 4, 0, 0))) == 0
assert lib.seccomp_load(rules) == 0
os.execvp(sys.argv[1], sys.argv[1:])'

@test "without overlays the run goes on, and a failure is told why" {
	write_file "$HOME/.npm/_cacache/a" host
	write_file "$HOME/go/bin/tool" 'echo hello' 755
	fenced true
	# Under a filter fusermount3 gains no rights, so the user has them in a namespace.
	run -1 unshare -Urm python3 -c "$OLD_KERNEL" hedgefs run \
		sh -c 'touch ~/.npm/_cacache/b && sh ~/go/bin/tool && cat ~/.npm/_cacache/a'
	same "${lines[0]}" hello
	holds "$output" "the host's $HOME/.npm/_cacache is left out, since no overlay can be mounted"
	[[ ! -e $HOME/.npm/_cacache/b ]]
}
