/* An event that a relay sends to the supervisor. It is repeated until it has an event's size. */
#include <string.h>

#include "mount-helper/network/protocol.h"
#include "mount-helper/supervisor/traffic.h"
#include "policy/util/fd.h"
#include "tests/fuzz/target.h"

static unsigned logged;

STAND_IN(audit_record);

/* A relay can put no line about a file in the log. */
void stand_in_audit_record(struct audit *audit, const struct audit_event *event)
{
	const struct relay_event sizes = { 0 };
	const struct rule *rule = event->decision.rule;

	(void)audit;
	require(op_is_network(event->op) && (unsigned)event->outcome <= AUDIT_ASKED);
	require((unsigned)event->decision.verdict <= VERDICT_DENY);
	require(strlen(event->path) < sizeof(sizes.target.text));
	require(strlen(rule->origin) < sizeof(sizes.origin));
	require(strlen(rule->text) < sizeof(sizes.text));
	require(strlen(rule->remedy) < sizeof(sizes.remedy));
	logged++;
}

void target_try(struct input input)
{
	char bytes[sizeof(struct relay_event)] = { 0 };
	struct traffic_share share = { 0 };
	int ends[2];

	for (size_t i = 0; input.size > 0 && i < sizeof(bytes); i++)
		bytes[i] = input.data[i % input.size];
	logged = 0;
	require(message_pair(ends) == 0);

	auto_fd int relays = ends[0];

	require(message_send(relays,
			     &(struct message){ RELAY_EVENT, 0, bytes, .size = sizeof(bytes) },
			     0) == 0);
	require(traffic_open(&share, NULL, target_folder()) == 0);
	require(traffic_serve(&share, ends[1]) == 0);
	traffic_leave(&share);
	run_summary_clear(&share.summary);
	require(logged <= 1);
}
