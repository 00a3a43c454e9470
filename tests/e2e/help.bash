# shellcheck shell=bash
# What --help offers.

commands() {
	hedgefs --help | awk '/^Commands:/ { on = 1; next } !NF { on = 0 } on { print $1 }'
}

# options_of COMMAND: its long options, one a line.
options_of() {
	hedgefs "$1" --help | grep -oP '^  (-.,|   ) \K--[a-z-]+'
}
