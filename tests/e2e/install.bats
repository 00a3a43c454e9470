#!/usr/bin/env bats
# The two ways from a checkout to a working hedgefs: ./dev and meson install.

load harness

# Stands in for the package tools: all is installed but the packages named in $T/missing.
# shellcheck disable=SC2016 # scripts
mock_packages() {
	printf '%s\n' "$@" >missing
	printf '#!/bin/sh\n%s\n' \
		'for last; do :; done; grep -qx "$last" "$T/missing" || echo install ok installed' \
		>bin/dpkg-query
	printf '#!/bin/sh\n%s\n' 'echo "$*" >>"$T/apt.log"; echo noise; cat' >bin/apt-get
	printf '#!/bin/sh\n%s\n' 'echo used >"$T/sudo.log"; exec "$@"' >bin/sudo
	chmod +x bin/dpkg-query bin/apt-get bin/sudo
}

copy_checkout() {
	mkdir checkout
	tar -C "$HEDGEFS_SOURCE" --anchored --exclude=./.git --exclude='./build*' -cf - . |
		tar -C checkout -xf -
}

# Stands in for the build, which the last test does for real.
mock_build() {
	copy_checkout
	mkdir -p checkout/build-release/mount-helper
	touch checkout/build-release/build.ninja
	ln -s "$HEDGEFS" checkout/build-release/mount-helper/hedgefs
	printf '#!/bin/sh\necho noise; cat\n' >bin/ninja
	chmod +x bin/ninja
}

@test "dev run keeps the caller's directory, input, output and exit code" {
	mock_packages bubblewrap
	mock_build
	git init -q w
	mkdir w/sub
	cd w/sub
	run -7 --separate-stderr "$T/checkout/dev" run -- sh -c 'pwd; cat; exit 7' <<<typed
	same "$output" "$W/sub"$'\n'typed
}

@test "dev installs only what is missing and needed, through sudo unless root" {
	mock_packages bindfs
	mock_build
	checkout/dev run -C w -- true
	[[ ! -e apt.log ]]

	mock_packages bindfs libinih-dev
	checkout/dev run -C w -- true </dev/null
	same "$(grep install apt.log)" 'install -y -qq --no-install-recommends libinih-dev'
	if ((EUID == 0)); then [[ ! -e sudo.log ]]; else [[ -e sudo.log ]]; fi
}

@test "dev shows a failed build and runs nothing" {
	mock_packages
	mock_build
	printf '#!/bin/sh\necho broken; exit 1\n' >bin/ninja
	refused broken checkout/dev run -C w -- touch ran
}

@test "an installed hedgefs works with the checkout gone" {
	copy_checkout
	meson setup checkout/build checkout --prefix "$T/prefix" -Dbuildtype=plain -Dtests=disabled
	meson install -C checkout/build
	rm -r checkout
	ln -sf "$T/prefix/bin/hedgefs" bin/hedgefs

	echo secret >w/.env
	refused 'Permission denied' hedgefs run -C w --preset secrets -- cat .env
	fenced 'echo inside >f'
	mount_view
	same "$(<m/f)" inside
}
