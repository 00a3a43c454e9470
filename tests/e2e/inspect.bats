#!/usr/bin/env bats
# explain, check and init.

load harness

@test "explain prints verdict, real path and rule, and exits by the strictest" {
	rules '[write]' 'deny = k' 'ask = q' '[read]' 'hide = h'
	ln -s k w/link
	cd "$W"
	run -0 hedgefs explain write p
	holds "$output" "allow $W/p "
	run -3 hedgefs explain write p q
	holds "${lines[1]}" "ask   $W/q  $RULES:3: [write] ask = q"
	run -1 hedgefs explain write q link p
	holds "${lines[1]}" "deny  $W/k  $RULES:2: [write] deny = k"
	run -1 hedgefs explain read h
	holds "$output" "hide  $W/h  $RULES:5"
}

@test "explain tells the operations apart" {
	rules '[modify]' 'deny = m*' '[create]' 'deny = c*' '[unlink]' 'deny = u*'
	touch w/m-old w/c-old w/u-old
	for row in "read 0 m-old" "modify 1 m-old" "modify 0 c-old" "create 1 c-new" "create 0 m-new" \
		"unlink 1 u-old" "unlink 0 m-old" "write 1 m-old" "write 0 c-old" "write 1 c-new" \
		"write 0 u-old"; do
		read -r op code path <<<"$row"
		run "-$code" hedgefs explain -C w "$op" "$path"
	done
}

@test "explain knows the system directories that run shows" {
	run -0 hedgefs explain -C w read /etc/passwd
	run -1 hedgefs explain -C w write /etc/passwd
	run -1 hedgefs explain -C w read /etc/shadow
}

@test "explain reads a relative path from where run would start" {
	mkdir w/sub
	holds "$(hedgefs explain -C w read x)" " $W/x "
	holds "$(cd w/sub && hedgefs explain -C .. read x)" " $W/sub/x "
}

@test "explain --json gives an object a line, and odd names stay text" {
	rules '[write]' 'deny = k*'
	run -1 hedgefs explain -C w --json write p $'k\n\e"'
	same "${#lines[@]}" 2
	python3 - "${lines[@]}" <<-'EOF'
		import json, os, sys
		allowed, denied = map(json.loads, sys.argv[1:])
		assert (allowed["verdict"], allowed["op"]) == ("allow", "create"), allowed
		assert denied["path"] == os.environ["W"] + '/k\n\x1b"', denied
		assert (denied["verdict"], denied["rule"]) == ("deny", os.environ["RULES"] + ":2"), denied
		assert denied["text"] == "[write] deny = k*" and denied["remedy"], denied
	EOF
	run -1 hedgefs explain -C w write $'k\n\e'
	holds "$output" 'k\x0a\x1b'
}

@test "explain reports a path that it cannot judge, and goes on" {
	ln -s loop w/loop
	run -1 hedgefs explain -C w read loop '' p
	holds "$output" "cannot judge ''"
	holds "$output" "allow $W/p"
}

@test "check lists the layers in order, and warns of a rule that never fires" {
	rules '[write]' 'deny = src/x' 'allow = src'
	run -0 hedgefs check -C w --ro o
	[[ $output == *"$RULES:2 "*"[write] deny = src/x"*"$RULES:3 "*"--ro "*"$O"* ]]
	run -0 hedgefs check -q -C w
	same "${#lines[@]}" 1
	holds "$output" "warning: $RULES:2: [write] deny = src/x can never fire"
}

@test "check warns of withheld files that git tracks" {
	git init -q w
	mkdir w/secrets
	touch w/.env w/plain w/secrets/{a..l}
	git -C w add .
	same "$(hedgefs check -q -C w 2>&1)" ""
	rules '[read]' 'deny = .env' 'hide = secrets'
	run -0 hedgefs check -q -C w
	holds "${lines[0]}" "git tracks .env, which $RULES:2 makes unreadable"
	holds "${lines[1]}" "git tracks secrets/a, which $RULES:3 hides"
	holds "${lines[10]}" "3 more"
}

@test "check lets the repository's configuration run no program" {
	git init -q w
	touch w/.env
	git -C w add .
	git -C w config core.fsmonitor "touch $O/ran; false"
	rules '[read]' 'hide = .env'
	holds "$(hedgefs check -q -C w 2>&1)" "git tracks .env"
	[[ ! -e o/ran ]]
	git -C w ls-files
	[[ -e o/ran ]]
}

@test "init writes rules that are valid as they are, and with every example switched on" {
	run -0 hedgefs init -C w
	holds "$output" "$W/.hedgefs.ini"
	same "$(hedgefs check -q -C w 2>&1)" ""
	sed -i 's/^# \([a-z]* = \)/\1/' w/.hedgefs.ini
	hedgefs trust -C w
	run -1 hedgefs explain -C w read .env
	same "$(hedgefs check -q -C w 2>&1)" ""
}

@test "init replaces nothing, and writes through no link" {
	echo '# mine' >w/.hedgefs.ini
	refused 'exists already' hedgefs init -C w
	ln -sf "$O/new" w/.hedgefs.ini
	refused 'exists already' hedgefs init -C w
}
