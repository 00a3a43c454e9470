#include "fs/undo/probe.h"

#include <string.h>

#include "fs/fd.h"
#include "policy/base/scope.h"

int probe_path(const struct backing *backing, const char *path, struct probe *ret)
{
	struct stat st = { 0 };
	auto_fd int pin = backing_pin(backing, path, &st);
	char *text = NULL;

	if (pin == -ENOENT || pin == -ENOTDIR || pin == -ELOOP) {
		*ret = (struct probe){ 0 };
		return 0;
	}

	int result = pin >= 0 && S_ISLNK(st.st_mode) ? backing_pinned_link(pin, &text) : pin;

	if (result < 0)
		return result;
	*ret = (struct probe){ state_of(&st), (uint64_t)st.st_blocks * 512, text };
	return 0;
}

void probe_clear(struct probe *probe)
{
	free(take_ptr(&probe->text));
}

bool probe_matches(const struct probe *probe, const struct record *record)
{
	return state_alike(&probe->state, &record->state) &&
	       (!probe->text || strcmp(probe->text, record->text) == 0);
}
