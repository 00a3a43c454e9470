/* What to do when the host will not let the sandbox be made, judged from its settings. */
#pragma once

/* `said` is bubblewrap's complaint. */
const char *remedy_for_namespaces(const char *said);

/* For a mount that was refused although /dev/fuse opens. NULL if nothing is known. */
const char *remedy_for_mounting(void);
