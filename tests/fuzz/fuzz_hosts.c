/* The host's /etc/hosts. A resolver finds in the sandbox's copy its loopback entries alone. */
#include "mount-helper/network/inside.c" /* NOLINT(bugprone-suspicious-include) */

#include "tests/fuzz/target.h"

#define BLANKS " \t\v\f\r"

static struct input original;

STAND_IN(fopen64);
STAND_IN(gethostname);

FILE *stand_in_fopen64(const char *path, const char *mode)
{
	require(same_text(path, "/etc/hosts"));
	return fdopen(input_open(original), mode);
}

int stand_in_gethostname(char *name, size_t size)
{
	(void)snprintf(name, size, "own");
	return 0;
}

/* Appends each line that gives a name an address, as hosts(5) has it. */
static void read_entries(struct input file, bool only_loopback, struct list *entries)
{
	while (file.size > 0) {
		struct input line = input_take(&file, "\n");
		auto_free char *entry = input_text(input_take(&line, "#"));
		auto_free char *words = strdup(entry);
		char *rest = NULL;
		const char *first = words ? strtok_r(words, BLANKS, &rest) : NULL;
		struct in6_addr address;

		if (first && strtok_r(NULL, BLANKS, &rest) && address_parse(first, &address) &&
		    (!only_loopback || address_classify(&address) == ADDRESS_LOOPBACK))
			require(list_append(entries, entry) == 0);
	}
}

void target_try(struct input input)
{
	auto_list struct list wanted = { 0 };
	auto_list struct list found = { 0 };

	original = input;

	auto_free char *copy = loopback_hosts();

	require(copy);
	read_entries(input, true, &wanted);
	require(list_append(&wanted, "127.0.0.1 own") == 0);
	read_entries((struct input){ copy, strlen(copy) }, false, &found);
	require(found.count == wanted.count);
	for (size_t i = 0; i < found.count; i++)
		require(same_text(found.items[i], wanted.items[i]));
}
