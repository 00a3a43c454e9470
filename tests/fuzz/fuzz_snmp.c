/* /proc/net/snmp and snmp6, a line "====" between them. A failure counts once, by its name. */
#include "mount-helper/sandbox/init/connections.c" /* NOLINT(bugprone-suspicious-include) */

#include "tests/fuzz/target.h"

static char *table, *list;

STAND_IN(fopen64);

FILE *stand_in_fopen64(const char *path, const char *mode)
{
	const char *text = same_text(path, "/proc/net/snmp") ? table : list;

	return fdopen(input_open((struct input){ text, strlen(text) }), mode);
}

static unsigned long count_after(const char *rows, const char *pairs, struct input input)
{
	auto_free char *more_rows = input_text(input_take(&input, "====\n"));
	auto_free char *more_pairs = input_text(input);

	table = text_format("%s%s", rows, more_rows);
	list = text_format("%s%s", pairs, more_pairs);
	require(table && list);

	const unsigned long count = count_failed_connections();

	free(table);
	free(list);
	return count;
}

void target_try(struct input input)
{
	const unsigned long count = count_after("", "", input);

	require(count_after("Udp: InDatagrams NoPorts\nUdp: 100 1\n",
			    "Ip6InNoRoutes \t10\nIp6OutNoRoutes \t2\n", input) == count + 3);
	require(count == 0 || input_holds(input, "OutNoRoutes") ||
		input_holds(input, "AttemptFails") || input_holds(input, "NoPorts"));
}
