# A day's work with real tools, after one build on the host and with no network. Each job is done
# in the sandbox and then natively, and both must print the same.
# shellcheck disable=SC2016 # scripts are expanded in the sandbox
# shellcheck disable=SC2030,SC2031 # each test has its own variables

load harness
load sandbox
load tools

# as_outside WANTED SCRIPT
as_outside() {
	local inside
	remember_home
	inside=$(fenced "$2" 2>&1) || fail "$inside"
	home_unchanged
	holds "$inside" "$1"
	same "$inside" "$(cd "$W" && sh -ec "$2" 2>&1)"
}

# Serves $O/served on the loopback at $URL, until `kill $PID`.
serve() {
	mkdir -p "$O/served"
	start python3 -c 'import http.server as h, os, sys
os.chdir(sys.argv[1]); s = h.ThreadingHTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)
open(sys.argv[2], "w").write(str(s.server_port)); s.serve_forever()' "$O/served" "$T/port"
	wait_until test -s "$T/port"
	URL=http://127.0.0.1:$(<"$T/port")
}

# Puts greet 1.0.0 in the served registry, and has the user's .npmrc name that.
publish_to_npm() {
	write_file "$T/package/package.json" '{"name":"greet","version":"1.0.0","type":"module","main":"i.js"}'
	write_file "$T/package/i.js" 'export const word = "hello"'
	tar -C "$T" -czf "$O/served/greet.tgz" package
	write_file "$O/served/greet" "$(jq --arg url "$URL/greet.tgz" --arg sum "$(sha1sum <"$O/served/greet.tgz" | cut -c -40)" \
		'{name, "dist-tags": {latest: .version}, versions: {"1.0.0": (. + {dist: {tarball: $url, shasum: $sum}})}}' \
		"$T/package/package.json")"
	write_file "$HOME/.npmrc" "registry=$URL/"$'\naudit=false\nfund=false\nupdate-notifier=false'$'\n'"${URL#http:}/:_authToken=sesame"
	echo '{"name":"app","type":"module","dependencies":{"greet":"1.0.0"}}' >package.json
}

@test "pnpm installs from its store, vite builds and vitest passes" {
	use_tools node
	export PNPM_HOME=$HOME/.local/share/pnpm NO_COLOR=1
	PATH=$PNPM_HOME:$PATH
	serve
	publish_to_npm
	echo '<script type="module">import { word } from "greet"; console.log(word)</script>' >index.html
	echo 'import { word } from "greet"; test("greets", () => expect(word).toBe("hello"))' >a.test.js
	pnpm install --silent
	kill "$PID"
	as_outside $'hello\n1\n'"$PNPM_HOME/store" 'rm -r node_modules; pnpm install --offline --silent
		vite build --logLevel error; grep -oh hello dist/assets/*.js
		vitest run --globals --reporter tap-flat | grep -c ^ok; pnpm store path'
	remember_home
	write_file tool/package.json '{"name":"tool","version":"1.0.0","bin":"t.sh"}'
	write_file tool/t.sh $'#!/bin/sh\necho installed'
	fenced 'pnpm add --global --offline --silent "file:$PWD/tool"'
	same "$(fenced tool)" installed
	home_unchanged
}

@test "npm ci installs from its cache" {
	serve
	publish_to_npm
	npm install --silent
	kill "$PID"
	as_outside hello 'npm ci --offline --silent; cat node_modules/greet/i.js'
}

@test "npm finds a version that the host has fetched since a run wrote to its index" {
	serve
	publish_to_npm
	npm install --silent
	fenced 'find ~/.npm/_cacache/index-v5 -type f -exec touch {} +'
	fenced true
	jq '.versions["2.0.0"] = .versions["1.0.0"] + {version: "2.0.0"}' "$O/served/greet" >"$T/greet"
	touch -d '+1 minute' "$T/greet" && mv "$T/greet" "$O/served"
	npm view --prefer-online greet@2.0.0 version
	kill "$PID"
	as_outside 2.0.0 'npm view --offline greet@2.0.0 version'
}

@test "cargo builds with a cached dependency and the user's flags, and installs privately" {
	cargo new -q --lib "$O/greet"
	echo 'pub const WORD: &str = "hello";' >"$O/greet/src/lib.rs"
	git -C "$O/greet" add . && git -C "$O/greet" commit -qm one
	write_file "$HOME/.cargo/config.toml" $'[build]\nrustflags = ["--cfg", "mine"]\n[registry]\ntoken = "sesame"'
	mkdir "$HOME/.cargo/bin"
	PATH=$HOME/.cargo/bin:$PATH
	cargo init -q --vcs none --name app
	echo "greet = { git = \"file://$O/greet\" }" >>Cargo.toml
	echo 'fn main() { println!("{} {}", greet::WORD, cfg!(mine)); }' >src/main.rs
	cargo build -q
	rm -rf "$O/greet"
	as_outside 'hello true' 'rm -r target; cargo run -q --offline 2>/dev/null'
	remember_home
	fenced 'cargo install -q --offline --debug --path .'
	same "$(fenced app)" 'hello true'
	home_unchanged
}

@test "go builds from its module and build caches with the user's settings, and installs privately" {
	use_tools go
	module=example.invalid/greet
	write_file "$T/$module@v1.0.0/go.mod" "module $module"
	write_file "$T/$module@v1.0.0/g.go" $'package greet\nconst Word = "hello"'
	write_file "$O/proxy/$module/@v/v1.0.0.mod" "module $module"
	(cd "$T" && python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as z: [z.write(f) for f in sys.argv[2:]]' "$O/proxy/$module/@v/v1.0.0.zip" "$module"@v1.0.0/*)
	go telemetry off
	go env -w "GOPROXY=file://$O/proxy" GOSUMDB=off GOPRIVATE=corp.invalid CGO_ENABLED=0
	mkdir -p "$HOME/go/bin"
	printf 'module app\ngo 1.21\nrequire %s v1.0.0\n' "$module" >go.mod
	printf 'package main\nimport "%s"\nfunc main() { println(greet.Word) }\n' "$module" >main.go
	go build -mod=mod
	rm -r "$O/proxy" app
	as_outside $'hello\ncorp.invalid\nfalse' 'go build; ./app; go env GOPRIVATE; go list -f {{.Stale}} runtime'
	remember_home
	same "$(fenced 'go install; ~/go/bin/app' 2>&1)" hello
	home_unchanged
}

@test "Maven builds offline with what it fetched from the user's mirror" {
	serve
	parent='<groupId>a</groupId><artifactId>parent</artifactId><version>1</version>'
	write_file "$O/served/a/parent/1/parent-1.pom" "<project><modelVersion>4.0.0</modelVersion>$parent<packaging>pom</packaging></project>"
	echo "<project><modelVersion>4.0.0</modelVersion><parent>$parent</parent><artifactId>app</artifactId></project>" >pom.xml
	write_file "$HOME/.m2/settings.xml" "<settings>
		<mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>$URL</url></mirror></mirrors>
		<servers><server><id>corp</id><username>me</username><password>sesame</password></server></servers></settings>"
	export MAVEN_OPTS=-Duser.home=$HOME
	mvn -q validate
	kill "$PID"
	as_outside 'BUILD SUCCESS' 'mvn -B -o validate | grep -e BUILD -e WARN -e ERROR'
}

@test "uv makes an environment from its cache, by the user's index" {
	use_tools uv
	serve
	write_file "$T/wheel/greet.py" 'WORD = "hello"'
	write_file "$T/wheel/greet-1.dist-info/METADATA" $'Metadata-Version: 2.1\nName: greet\nVersion: 1'
	write_file "$T/wheel/greet-1.dist-info/WHEEL" $'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any'
	touch "$T/wheel/greet-1.dist-info/RECORD"
	mkdir "$O/served/greet"
	(cd "$T/wheel" && python3 -m zipfile -c "$O/served/greet/greet-1-py3-none-any.whl" ./*)
	write_file "$XDG_CONFIG_HOME/uv/uv.toml" "index-url = \"$URL\""$'\npython-downloads = "never"'
	printf '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3"\ndependencies = ["greet"]\n' >pyproject.toml
	uv sync -q
	kill "$PID"
	as_outside hello 'rm -r .venv; uv sync --offline --locked 2>&1 | grep -v " in "
		uv run --offline python -Bc "import greet; print(greet.WORD)"'
}

@test "a mise shim runs the version that a file above the workspace or the user's settings name" {
	use_tools mise
	export MISE_OFFLINE=1
	for version in 1.0.0 2.0.0; do
		write_file "$HOME/.local/share/mise/installs/node/$version/bin/node" $'#!/bin/sh\necho '"$version" 755
	done
	write_file "$XDG_CONFIG_HOME/mise/config.toml" $'[tools]\nnode = "1.0.0"'
	mise reshim
	PATH=$HOME/.local/share/mise/shims:${PATH#*:}
	W=$HOME/src/p
	mkdir -p "$W"
	as_outside 1.0.0 node
	echo 'node 2.0.0' >"$HOME/src/.tool-versions"
	as_outside 2.0.0 node
}

@test "git commits a pointer for an LFS file, and checks out the content" {
	git lfs install --skip-repo
	git init -q
	git lfs update
	write_file "$XDG_CONFIG_HOME/git/attributes" '*.bin filter=lfs -text'
	git commit -q --allow-empty -m start
	as_outside $'oid sha256' 'echo content >a.bin; git add a.bin; git commit -qm one; git show HEAD:a.bin
		rm a.bin; git checkout -q a.bin; grep -x content a.bin; git reset -q --hard HEAD~'
}

@test "a commit that must be signed is signed through the agent, or fails and is told" {
	git init -q
	mkdir "$HOME/.ssh"
	ssh-keygen -q -t ed25519 -N '' -f "$HOME/.ssh/key"
	git config --global commit.gpgSign true
	git config --global user.signingKey "$HOME/.ssh/key"
	for format in openpgp ssh; do
		git config --global gpg.format "$format"
		run -128 hedgefs run git commit --allow-empty -m one
		holds "$output" 'git could not sign'
		run ! git rev-parse -q --verify HEAD
	done
	same "$(fenced 'cat "$(git config user.signingKey)"; ! grep -Rs PRIVATE ~')" "$(<"$HOME/.ssh/key.pub")"
	export SSH_AUTH_SOCK=$T/agent
	start ssh-agent -D -a "$SSH_AUTH_SOCK"
	wait_until ssh-add -q "$HOME/.ssh/key"
	echo "test@example.invalid $(<"$HOME/.ssh/key.pub")" >"$HOME/.ssh/allowed_signers"
	git config --global gpg.ssh.allowedSignersFile "$HOME/.ssh/allowed_signers"
	hedgefs run --ssh-agent git commit -q --allow-empty -m one
	as_outside G 'git log --format=%G?'
}
