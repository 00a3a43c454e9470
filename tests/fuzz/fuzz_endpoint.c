/* A host with or without a port, as a rule, an option or a client of the relay spells it. */
#include "policy/parse/endpoint.h"

#include <arpa/inet.h>
#include <string.h>

#include "tests/fuzz/target.h"

/* Another spelling of an address would pass for a name, and the resolver would take it. */
static void check_name(const char *host)
{
	struct in_addr address;

	require(*host && !host[strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.")]);
	require(*host != '.' && !strstr(host, "..") && host[strlen(host) - 1] != '.');
	require(!inet_aton(host, &address));
}

void target_try(struct input input)
{
	auto_free char *text = input_text(input);
	struct endpoint pattern, again;
	struct in6_addr address;

	if (endpoint_parse_pattern(text, &pattern)) {
		require(endpoint_parse(text, &again));
		return;
	}
	require(!endpoint_parse_pattern(endpoint_format(pattern.host, pattern.port).text, &again));
	require(same_text(again.host, pattern.host) && again.port == pattern.port);
	require(pattern.port == 0 || pattern.port == strtoull(strrchr(text, ':') + 1, NULL, 10));
	require(!endpoint_parse(text, &again) == !strchr(text, '*'));
	if (address_parse(pattern.host, &address))
		require(address_classify(&address) <= ADDRESS_RESERVED);
	else if (!same_text(pattern.host, "*"))
		check_name(pattern.host + (*pattern.host == '*' ? strlen("*.") : 0));
}
