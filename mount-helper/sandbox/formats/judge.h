/* Which of the user's settings come into the private home, whatever their format. */
#pragma once

#include "mount-helper/sandbox/settings.h"

/* The value that a setting has in the copy; allocated, or NULL if it is left out. */
char *settings_judge(struct settings_filter *filter, const char *name, const char *value);

/* Its two main steps, for a format that keeps an entry as it was `written`, with any quotes. */
bool settings_leave_out(struct settings_filter *filter, const char *name, const char *value,
			const char *written);

/* The allocated path of the copy of the certificates that the setting names, or NULL. */
char *settings_bring_certificates(const struct settings_filter *filter, const char *name,
				  const char *value);

/* Users name properties freely, so only a tool's own, addresses and switches may be judged. */
bool settings_property_is_public(const char *name, const char *value);

/* Whether the relay takes connections to the user's proxy, which the command then need not know. */
bool settings_relay_has_proxy(const struct settings_copy *copy);
