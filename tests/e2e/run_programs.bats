# A folder on PATH gives its programs, not its private files and sockets.
# shellcheck disable=SC2016 # scripts are expanded in the sandbox
# shellcheck disable=SC2030,SC2031 # each test has its own PATH

load harness
load sandbox
load tools

# put MODE FILE...: files that hold a made-up secret.
put() {
	local file
	for file in "${@:2}"; do install -D -m "$1" <(echo sesame) "$file"; done
}

# program MODE FILE SCRIPT
program() {
	install -D -m "$1" <(printf '#!/bin/sh\n%s\n' "$3") "$2"
}

listen() {
	start python3 -c 'import signal, socket, sys
s = socket.socket(socket.AF_UNIX); s.bind(sys.argv[1]); s.listen()
open(sys.argv[2], "w").close(); signal.pause()' "$1" "$T/listening"
	wait_until test -e "$T/listening"
}

CONNECT='import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])'

@test "programs run with their data and links, and private files are absent" {
	cd "$HOME"
	program 700 tools/hi '. "${0%/*}/lib/token.sh"'
	install -D -m 644 <(echo 'echo hello') tools/lib/token.sh
	ln -s hi tools/get-token
	put 600 tools/.env tools/notes tools/lib/notes
	put 644 tools/.env.local tools/lib/.env tools/prod.env tools/a.pem tools/api_token.txt \
		tools/.git/config tools/own/notes
	chmod 700 tools/own
	ln -s notes tools/to-notes
	mkfifo tools/fifo
	PATH=$HOME/tools:$PATH
	same "$(fenced 'hi; get-token; ! grep -Rs -D skip sesame ~/tools')" $'hello\nhello'
	same "$(fenced 'cd ~/tools; find . ! -name to-notes | sort | xargs')" '. ./get-token ./hi ./lib ./lib/token.sh'
	for name in .env notes lib/.env own/notes to-notes fifo; do
		refused 'No such file' fenced "stat -L ~/tools/$name"
	done
}

@test "a socket beside programs does not connect" {
	program 755 "$HOME/tools/hi" 'echo hello'
	listen "$HOME/tools/s"
	python3 -c "$CONNECT" "$HOME/tools/s"
	PATH=$HOME/tools:$PATH
	refused 'No such file' hedgefs run python3 -c "$CONNECT" "$HOME/tools/s"
	same "$(fenced hi)" hello
}

@test "of what appears during the run, programs show and private files do not" {
	mkdir "$HOME/tools"
	PATH=$HOME/tools:$PATH
	start hedgefs run -q sh -c 'ls ~/tools; touch ready; until [ -e go ]; do sleep 0.01; done; hi; ls -A ~/tools'
	wait_until test -e ready
	put 600 "$HOME/tools/notes"
	program 755 "$HOME/tools/hi" 'echo hello'
	touch go
	ends_with 0
	same "$(<"$T/out")" $'hello\nhi'
}

@test "an installation gives its parts, and not the private files beside them" {
	cd "$HOME"
	program 755 env/bin/hi 'cat "${0%/*}/../lib/.data" "${0%/*}/../pyvenv.cfg"'
	install -D -m 600 <(echo hello) env/lib/.data
	install -m 600 /dev/null env/pyvenv.cfg
	chmod 700 env/bin
	put 644 env/.env env/bin/.env .local/bin/.env
	listen "$HOME/env/s"
	PATH=$HOME/env/bin:$PATH
	same "$(fenced 'hi; stat -f -c %T ~/env/lib')" $'hello\n'"$(stat -f -c %T .)"
	for name in env/.env env/bin/.env .local/bin/.env env/s; do
		refused 'No such file' fenced "stat ~/$name"
	done
}

@test "what a person exposes by name shows although it is on PATH" {
	put 600 "$HOME/a/tools/.env" "$HOME/a/tools/notes"
	PATH=$HOME/a/tools:$PATH
	for path in a a/tools a/tools/.env; do
		same "$(hedgefs run --ro "$HOME/$path" cat "$HOME/a/tools/.env")" sesame
	done
	refused 'No such file' hedgefs run --ro "$HOME/a/tools/.env" cat "$HOME/a/tools/notes"
}

@test "a file exposed in a private folder among programs brings no neighbour" {
	put 644 "$HOME"/tools/{closed,.dotted,open}/{deep/{named,other},other}
	chmod 700 "$HOME/tools/closed"
	PATH=$HOME/tools:$PATH
	for folder in "$HOME"/tools/{closed,.dotted}; do
		same "$(hedgefs run --ro "$folder/deep/named" find "$folder" -type f)" "$folder/deep/named"
		refused 'No such file' hedgefs run --ro "$folder/deep/named" cat "$folder/other"
	done
	same "$(hedgefs run --ro "$HOME/tools/open/deep/named" cat "$HOME/tools/open/other")" sesame
}

@test "the command's own program is a native read-only bind, unless it is private" {
	program 755 "$HOME/tools/hi" 'stat -f -c %T "$0"; touch "$0"'
	cp "$HOME/tools/hi" "$HOME/tools/.own"
	PATH=$HOME/tools:$PATH
	run -1 hedgefs run -q hi
	same "${lines[0]}" "$(stat -f -c %T "$HOME")"
	holds "$output" 'Read-only file system'
	run -127 hedgefs run .own
}

@test "a link on PATH brings its target and that one's package, and no neighbour" {
	cd "$HOME"
	mkdir -p bin .bun/bin .npm-packages/bin .npm-packages/lib/node_modules
	program 755 scripts/plain 'echo plain'
	program 755 .bun/install/global/node_modules/a/cli 'cat "$(dirname "$(realpath "$0")")/../b/word"'
	program 755 .npm-packages/lib/node_modules/@s/c/bin/cli 'cat "$(dirname "$(realpath "$0")")/../word"'
	program 755 src/d/cli.js 'cat "$(dirname "$(realpath "$0")")/word"'
	program 755 apps/e/bin/cli 'cat "$(dirname "$(realpath "$0")")/../lib/word"'
	for file in .bun/install/global/node_modules/b .npm-packages/lib/node_modules/@s/c src/d apps/e/lib; do
		install -D -m 644 <(echo "${file##*/}") "$file/word"
	done
	touch src/d/package.json
	ln -s "$HOME/scripts/plain" bin/plain
	ln -s ../install/global/node_modules/a/cli .bun/bin/hoisted
	ln -s ../lib/node_modules/@s/c/bin/cli .npm-packages/bin/nested
	ln -s ../../../src/d .npm-packages/lib/node_modules/d
	ln -s ../lib/node_modules/d/cli.js .npm-packages/bin/linked
	ln -s ../apps/e/bin/cli bin/prefixed
	put 644 scripts/notes .bun/notes .npm-packages/lib/node_modules/other/a src/other/a src/d/.env apps/e/notes
	ln -s ../scripts/notes bin/notes
	PATH=$HOME/bin:$HOME/.bun/bin:$HOME/.npm-packages/bin:$PATH
	same "$(fenced 'plain; hoisted; nested; linked; prefixed; ! grep -Rs sesame ~')" $'plain\nb\nc\nd\nlib'
}

@test "a link that a run in another workspace made does not lead out of that" {
	program 755 "$O/bin/tool" 'echo tool'
	program 755 "$HOME/private/cli.js" 'echo sesame'
	put 644 "$HOME/private/package.json" "$HOME/papers/a"
	mkdir "$HOME/bin"
	ln -s "$O/bin/tool" "$O/bin/inner" "$O/bin/outer" "$HOME/bin"
	hedgefs run -q -C "$O" sh -ec 'cd "$O"; ln -s ~/papers lib; ln -s tool bin/inner; ln -s ~/private/cli.js bin/outer'
	PATH=$HOME/bin:$PATH
	run -0 hedgefs run sh -c 'tool; inner; ! grep -Rs sesame ~'
	holds "$output" $'tool\ntool'
	holds "$output" "$HOME/papers is left out, since a run could have written $O/lib"
}

@test "a Python that a virtual environment chooses brings nothing through a link" {
	program 755 "$O/bin/python3" true
	install -D /dev/null "$O/lib/python3/os.py"
	put 644 "$HOME/papers/a"
	ln -s "$HOME/papers" "$O/include"
	fenced 'mkdir -p .venv/bin; touch .venv/pyvenv.cfg; ln -s "$O/bin/python3" .venv/bin/python'
	fenced '.venv/bin/python && ! grep -Rs sesame ~'
}

@test "a link that a command could make exposes no program" {
	program 755 "$HOME/scripts/private" 'echo sesame'
	mkdir "$HOME/bin" bin
	ln -s "$HOME/scripts/private" bin/direct
	ln -s "$W/bin/direct" "$HOME/bin/indirect"
	PATH=$HOME/bin:$W/bin:$PATH
	fenced '! grep -Rs sesame ~'
}

@test "a virtual environment runs its own Python, and its link can choose nothing else" {
	local system version
	system=$(realpath /usr/bin/python3) version=${system##*/}
	install -D "$system" "$HOME/python/bin/$version"
	ln -s "$version" "$HOME/python/bin/python3"
	mkdir -p "$HOME/python/lib/$version"
	ln -s "/usr/lib/$version"/* "$HOME/python/lib/$version"
	put 644 "$HOME/python/notes"
	"$HOME/python/bin/python3" -m venv --without-pip env
	export PATH=$W/env/bin:$PATH VIRTUAL_ENV=$W/env
	script='python3 -c "import sys; print(sys.prefix, sys.base_prefix)"'
	same "$(fenced "$script; ! cat ~/python/notes 2>/dev/null")" "$W/env $HOME/python"
	program 755 "$HOME/other/bin/python3" 'echo sesame'
	put 644 "$HOME/other/lib/python3/a"
	ln -sf "$HOME/other/bin/python3" env/bin/python
	fenced '! grep -Rs sesame ~'
}

@test "files that variables name are readable, and a key beside them is not" {
	cd "$HOME"
	for file in certs/a.pem certs/b.pem hashed/c.pem terms/x/xterm-own; do
		install -D -m 644 <(echo public) "$file"
	done
	ln -s c.pem hashed/0123abcd.0
	put 644 certs/a.key hashed/key.pem terms/.env
	export SSL_CERT_FILE=$HOME/certs/a.pem NODE_EXTRA_CA_CERTS=$HOME/certs/b.pem \
		SSL_CERT_DIR=/absent:$HOME/hashed TERMINFO=$HOME/terms
	same "$(fenced 'cat $SSL_CERT_FILE $NODE_EXTRA_CA_CERTS ~/hashed/*.0 $TERMINFO/x/* | uniq -c; ! grep -Rs sesame ~' | xargs)" '4 public'
}

@test "a version file above the workspace is readable, unless it is a link" {
	mkdir -p "$HOME/src/p"
	put 644 "$HOME/notes"
	mapfile -t names < <(rows VERSION_FILE)
	for name in "${names[@]}"; do echo 1 >"$HOME/src/$name"; done
	W=$HOME/src/p
	same "$(fenced 'cat ../.[a-z]* ../*.toml | wc -l; ! touch ../.tool-versions 2>/dev/null')" "${#names[@]}"
	ln -sf ../notes "$HOME/src/.tool-versions"
	rm "$HOME/src/rust-toolchain.toml"
	fenced 'test ! -e ../rust-toolchain.toml; ! grep -Rs sesame ~'
}

@test "every read-only row of the table is readable, and gives no write and no neighbour" {
	for where in usual moved; do
		mapfile -t PLACES < <(usual_places SYSTEM PROGRAMS DATA)
		if [[ $where == moved ]]; then moved_places "$O" SYSTEM PROGRAMS DATA; fi
		((${#PLACES[@]} > 10))
		for place in "${PLACES[@]}"; do
			install -D -m 644 <(echo public) "$place/file"
			put 644 "${place%/*}/credentials.toml"
		done
		same "$(hedgefs run -q sh -c 'grep -Rs sesame ~ "$O"; for place; do
			grep -qs public "$place/file" || echo "unread: $place"
			if touch "$place/file" 2>/dev/null; then echo "written: $place"; fi
		done' sh "${PLACES[@]}" 2>&1)" ''
	done
}

@test "conda in the home gives its programs and environments, not its settings" {
	put 644 "$HOME"/miniconda3/{.condarc,conda-meta/history,envs/e/lib/data}
	program 755 "$HOME/miniconda3/bin/hi" 'cat ~/miniconda3/envs/e/lib/data'
	same "$(hedgefs run "$HOME/miniconda3/bin/hi")" sesame
	refused 'No such file' hedgefs run -q cat "$HOME/miniconda3/.condarc"
}
