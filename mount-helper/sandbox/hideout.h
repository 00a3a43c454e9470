/*
 * Where the private home is on the host: STATE_DIR/home-RANDOM/hedgefs-home. The home is not
 * fenced, and a command can read that path in /proc/self/mountinfo and leave it in the workspace
 * for the user's git to follow. So the random part changes as each run starts and ends. Runs hold
 * the home by descriptor, and do not notice.
 */
#pragma once

/*
 * Renames the folder, in case a run was killed, or makes it. Opens the home with O_PATH. -ENOTUNIQ
 * if there are several.
 */
int hideout_open(const char *state_dir);

/* Renames the folder, if there is one. Call it once the sandbox's processes are gone. */
int hideout_move(const char *state_dir);
