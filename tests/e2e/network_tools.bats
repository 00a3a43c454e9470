#!/usr/bin/env bats
# Ordinary programs reach an allowed host with no setting of their own.

load harness
load sandbox
load network

# bare CMD...: with good.test allowed, and no variable but PATH.
bare() {
	hedgefs run -q --allow-host good.test -- env -i PATH=/usr/bin:/bin:/usr/local/bin "$@"
}

@test "curl speaks HTTP/1.1 and HTTP/2, and each connection is logged" {
	same "$(bare curl -sS http://good.test/)" 'good.test over 1.1'
	same "$(bare curl -sS --cacert ca.pem --http2 https://GOOD.test./)" 'GOOD.test. over 2.0'
	logged passed connect good.test:80
	logged passed connect good.test:443
}

@test "Python and Node's fetch" {
	same "$(bare SSL_CERT_FILE=ca.pem python3 -c '
import urllib.request
print(urllib.request.urlopen("https://good.test/").read().decode())')" 'good.test over 1.1'
	holds "$(bare NODE_EXTRA_CA_CERTS=ca.pem node -e '
fetch("https://good.test/").then((r) => r.text()).then(console.log)')" 'good.test over'
}

@test "a JVM" {
	cp "$BATS_TEST_DIRNAME/network/Fetch.java" .
	same "$(bare java -XX:TieredStopAtLevel=1 Fetch.java https://good.test/)" 'good.test over 2.0'
}

@test "npm installs a package" {
	mkdir "$T/package"
	echo '{"name": "leaf", "version": "1.0.0"}' >"$T/package/package.json"
	tar -C "$T" -czf "$T/www/leaf.tgz" package
	jq '{name, "dist-tags": {latest: .version},
		versions: {"1.0.0": (. + {dist: {tarball: "https://good.test/leaf.tgz"}})}}' \
		"$T/package/package.json" >"$T/www/leaf"
	echo '{}' >package.json
	bare npm install --registry https://good.test --cafile ca.pem --no-audit --no-update-notifier leaf
	cmp "$T/package/package.json" node_modules/leaf/package.json
}

@test "git clones over https" {
	git init -q --bare "$T/www/r.git"
	git init -q "$O" && git -C "$O" commit -q --allow-empty -m first
	git -C "$O" push -q "$T/www/r.git" main
	git -C "$T/www/r.git" update-server-info
	same "$(bare sh -c 'git -c http.sslCAInfo=ca.pem clone -q https://good.test/r.git /tmp/r &&
		git -C /tmp/r log --format=%s')" first
}

@test "WebSockets, in the clear after another request, and over TLS" {
	local shake='GET /socket HTTP/1.1\r\nHost: good.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n'
	shake+='Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n'
	with_client
	run -0 bare python3 client.py good.test 80 'HEAD / HTTP/1.1\r\nHost: good.test\r\n\r\n' \
		'GET / HTTP/1.1\r\nHost: good.test\r\n\r\n' "$shake" '\x81\x05frame'
	holds "$output" $'s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n\x81\x05frame'
	run -0 bare python3 client.py good.test 443 --tls "$shake" '\x81\x05frame'
	holds "$output" $'\x81\x05frame'
}

@test "large bodies arrive whole both ways, in the clear and over TLS" {
	head -c 20M /dev/urandom >"$T/www/big"
	cp "$T/www/big" big
	bare curl -sS -H 'Transfer-Encoding: chunked' --data-binary @big http://good.test/echo | cmp - "$T/www/big"
	bare curl -sS --data-binary @big http://good.test/echo | cmp - "$T/www/big"
	bare curl -sS http://good.test/big http://good.test/big | cmp - <(cat big big)
	bare curl -sS --cacert ca.pem https://good.test/big | cmp - big
}

@test "a named port carries any protocol: the server speaks first, and a half-closed side is heard" {
	with_client
	head -c 20M /dev/zero >zeros
	# shellcheck disable=SC2094 # both only read it
	hedgefs run -q --allow-host good.test:7000 -- python3 client.py good.test 7000 <zeros |
		cmp - <(echo far && cat zeros)
}

@test "names still resolve after the host has replaced its resolv.conf" {
	# A mount point cannot be replaced, so the host gets an /etc of its own.
	# shellcheck disable=SC2016 # for the inner shell
	on_host sh -ec 'mkdir "$T/new"; cp "$T"/etc/* /etc/ld.so.cache "$T/new"; mount --bind "$T/new" /etc'
	start hedgefs run --allow-host good.test -- sh -c "curl -sS http://good.test/; $PAUSE; curl -sS http://good.test/"
	wait_until test -e ready
	echo 'nameserver 203.0.113.53' >"$T/new/next"
	mv "$T/new/next" "$T/new/resolv.conf"
	touch go
	ends_with 0
}

@test "an address that a rule names, and a name from the host's /etc/hosts" {
	same "$(hedgefs run -q --allow-host 203.0.113.10 -- curl -sS --cacert ca.pem https://203.0.113.10/)" \
		'203.0.113.10 over 2.0'
	same "$(hedgefs run -q --allow-host listed.test -- curl -sS http://listed.test/)" 'listed.test over 1.1'
	never_served dns
}

@test "the host's proxy is used with its password, which the sandbox does not see" {
	export https_proxy=http://me:p%40ss@127.0.0.1:3128/ no_proxy='other.test, .good.test'
	run -0 hedgefs run --allow-host hidden.test --allow-host '*.good.test' -- sh -ec \
		'curl -sS --cacert ca.pem https://hidden.test/ https://a.good.test/; ! env | grep -i https_proxy'
	same "$output" $'hidden.test over 2.0\na.good.test over 2.0'
	served 'proxy hidden.test:443 me:p@ss'
	never_served 'proxy a.good.test'
}

@test "a proxy that refuses or cannot be used is named, and other ports than the web's do without it" {
	https_proxy=127.0.0.1:3128 run ! hedgefs run --allow-host barred.test -- curl -s https://barred.test/
	holds "$output" 'cannot reach barred.test:443: the proxy answered with status 403'
	with_client
	same "$(https_proxy=127.0.0.1:3128 hedgefs run --allow-host barred.test:7000 -- \
		python3 client.py barred.test 7000 </dev/null)" far
	served 'proxy barred.test:7000'
	https_proxy=socks5://me:secret@127.0.0.1:3128 run -125 hedgefs run --allow-host good.test -- true
	holds "$output" 'https_proxy is not of the form http://'
	[[ $output != *secret* ]]
}

@test "host_port reaches that service on the host's loopback, and no other" {
	with_client
	same "$(echo query | hedgefs run -q --host-port 5432 -- python3 client.py localhost 5432)" $'database\nquery'
	run -1 hedgefs run -q --host-port 5432 -- python3 client.py localhost 6379 hello
	never_served 6379
	logged passed connect localhost:5432
}

@test "publish lets the host open a server of the sandbox, on loopback only" {
	echo page >index.html
	start hedgefs run --publish 5173 -- python3 -m http.server -b 127.0.0.1 5173
	wait_until on_host curl -sfo "$T/page" http://localhost:5173/
	same "$(<"$T/page")" page
	run -7 on_host curl -s http://198.51.100.1:5173/
	logged passed accept localhost:5173

	run -125 hedgefs run --publish 5173 -- true
	holds "$output" '--publish: cannot listen on port 5173 of the host: Address already in use'
	rules '[network]' 'publish = 5173'
	run -0 hedgefs run -- true
	holds "$output" 'cannot listen on port 5173'
	kill "$PID"
	ends_with 143
}
