#!/usr/bin/env bats
# How many connections, listeners and names a relay keeps. tests/unit/network has its other bounds.

load harness
load sandbox
load network

# fenced_python OPTION... <SCRIPT: `answers PEER NAME` says whether a server replies on a connection.
fenced_python() {
	hedgefs run "$@" -- python3 -c "
import resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (5000, 5000))

def connect(host, port=80):
    peer = socket.socket()
    peer.connect_ex((host, port))
    return peer

def answers(peer, name):
    try:
        peer.sendall(f'GET / HTTP/1.1\r\nHost: {name}\r\n\r\n'.encode())
        return b' 200 ' in peer.recv(4096)
    except OSError:
        return False
$(cat)"
}

@test "a connection beyond 4,096 is refused, until another has ended" {
	run -0 fenced_python --allow-host good.test <<-'END'
		address = socket.gethostbyname("good.test")
		peers = [connect(address) for _ in range(4097)]
		assert answers(peers[-2], "good.test")
		assert not answers(peers[-1], "good.test")
		peers[0].shutdown(socket.SHUT_WR)
		assert not answers(peers[0], "good.test") and answers(peers[1], "good.test")
		assert answers(connect(address), "good.test")
	END
	holds "$output" 'a connection was refused, since 4096 are open'
}

@test "a listener beyond 4,096 is refused" {
	rules '[network]' 'allow = *.good.test:'{80,81,82,83,8080}
	run -0 fenced_python <<-'END'
		addresses = [socket.gethostbyname(f"n{i}.good.test") for i in range(820)]
		assert answers(connect(addresses[818], 8080), "n818.good.test")
		assert answers(connect(addresses[819], 80), "n819.good.test")
		assert not answers(connect(addresses[819], 8080), "n819.good.test")
	END
	holds "$output" 'cannot relay n819.good.test:81: the relay has as many listeners as it may'
}

@test "beyond 1,024 names the one that is idle longest is forgotten, and can be looked up again" {
	run -0 fenced_python --allow-host '*.good.test' <<-'END'
		names = [f"n{i}.good.test" for i in range(1025)]
		addresses = [socket.gethostbyname(name) for name in names[:1024]]
		busy = connect(addresses[0])
		assert answers(busy, names[0])
		socket.gethostbyname(names[1])
		assert socket.gethostbyname(names[1024]) not in addresses
		known = [answers(connect(addresses[i]), names[i]) for i in range(4)]
		assert known == [True, True, False, True], known
		assert answers(connect(names[2]), names[2])
	END
}
