/* What a test must not leave behind. Each function clears it up, and says whether all was well. */
#pragma once

#include <stdbool.h>

/* The allocated path of a mount at or below `root`, or NULL. */
char *leftovers_find_mount(const char *root);

bool leftovers_clear_mounts(const char *root);

/* Reaps every child and adopted orphan. */
bool leftovers_clear_processes(void);

/* Closes the descriptors into `root` that a failed assertion skipped. */
void leftovers_close_files(const char *root);

/* Kills every descendant if it is not fed for two minutes. That ends any wait on a mount. */
struct watchdog *watchdog_start(void);
void watchdog_feed(struct watchdog *watchdog);
bool watchdog_stop(struct watchdog *watchdog);
