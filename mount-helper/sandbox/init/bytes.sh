#!/bin/sh
# Prints a file's bytes as the initialiser of a C array.
set -eu
bytes=$(od -An -v -tu1 "$1")
printf '%s\n' "$bytes" | sed 's/[0-9][0-9]*/&,/g'
