/*
 * A file in an overlay's upper layer hides the host's. That is harmless where a name stands for its
 * content, but an index, a snapshot or a program is replaced under one name. There the newer of the
 * two must win, as it would have outside.
 */
#pragma once

/*
 * Removes each private file at or below a match of `pattern` that is older than the host's. It
 * enters only folders that the overlay merges, and follows no link.
 */
void outdated_remove(int private_dir, int hosts_dir, const char *pattern);
