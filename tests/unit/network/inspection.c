/* What passes on a connection to good.test, whether it comes at once or byte by byte. */
#include "tests/mount/harness/harness.h"

#include "mount-helper/network/inspect.h"

#define HEAD "POST / HTTP/1.1\r\nHost: good.test\r\n"
#define GOOD HEAD "\r\n"
#define EVIL "GET / HTTP/1.1\r\nHost: evil.test\r\n\r\n"
#define CHUNKED HEAD "Transfer-Encoding: chunked\r\n\r\n"
#define UPGRADE HEAD "Connection: upgrade\r\nUpgrade: websocket\r\n\r\n"
#define SWITCHED "HTTP/1.1 101 Switching Protocols\r\n\r\n"

/* Returns how much of it passed. */
static size_t feed(struct inspector *inspector, const char *text, size_t step)
{
	auto_free char *bytes = strdup(text);
	const size_t size = strlen(text);
	size_t passed = 0;

	for (size_t arrived = 0; arrived < size;) {
		arrived = size - arrived < step ? size : arrived + step;
		for (size_t more = 1; more > 0 && passed < arrived; passed += more)
			more = inspect_client(inspector, bytes + passed, arrived - passed);
	}
	return passed;
}

static const struct row {
	enum other_protocols others;
	const char *passes, *refused;
} rows[] = {
	{ OTHERS_NONE, GOOD GOOD, "" },
	{ OTHERS_NONE, "\r\nGET http://good.test/ HTTP/1.1\r\nhOST:  Good.Test.:80 \r\n\r\n", "" },
	{ OTHERS_NONE, HEAD "Content-Length: 35\r\n\r\n" EVIL GOOD, "" },
	{ OTHERS_NONE, CHUNKED "23;x=y\r\n" EVIL "\r\n0\r\nSum: 1\r\n\r\n" GOOD, "" },
	{ OTHERS_NONE, GOOD, EVIL },
	{ OTHERS_NONE, CHUNKED "0\r\n\r\n", EVIL },
	{ OTHERS_NONE, "", "GET / HTTP/1.0\r\n\r\n" },
	{ OTHERS_NONE, "", "GET http://good.test@evil.test/ HTTP/1.1\r\nHost: good.test\r\n\r\n" },
	{ OTHERS_NONE, "", "CONNECT good.test:80 HTTP/1.1\r\nHost: good.test\r\n\r\n" },
	{ OTHERS_NONE, "", "GET / HTTP/1.1\r\nHost: evil.test\r\nHost: good.test\r\n\r\n" },
	{ OTHERS_NONE, "", "GET / HTTP/1.1\r\nHost: good.test.evil.test\r\n\r\n" },
	{ OTHERS_NONE, "", HEAD "Host : evil.test\r\n\r\n" },
	{ OTHERS_NONE, "", HEAD " evil.test\r\n\r\n" },
	{ OTHERS_NONE, "", HEAD "X: y\n\r\n" },
	{ OTHERS_NONE, "", HEAD "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab" },
	{ OTHERS_NONE, "",
	  HEAD "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" },
	{ OTHERS_NONE, "",
	  "POST / HTTP/1.0\r\nHost: good.test\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" },
	{ OTHERS_NONE, "",
	  HEAD "Transfer-Encoding: chunked\r\nTransfer-Encoding: identity\r\n\r\n0\r\n\r\n" },
	{ OTHERS_NONE, HEAD "Connection: upgrade\r\nUpgrade: TLS/1.2\r\n\r\n", EVIL },
	{ OTHERS_NONE, HEAD "Connection: upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n", EVIL },
	{ OTHERS_NONE, "", "SSH-2.0-OpenSSH\r\n" },
	{ OTHERS_SSH, "SSH-2.0-OpenSSH\r\n", "" },
	{ OTHERS_SSH, "", "SSH-2.0-x / HTTP/1.1\r\nHost: evil.test\r\n\r\n" },
	{ OTHERS_SSH, "", "PING\r\n" },
	{ OTHERS_ANY, "PING\r\n", "" },
	{ OTHERS_ANY, "\x10\x01", "" },
	{ OTHERS_ANY, "", "\r\n\r\n" EVIL },
	{ OTHERS_ANY, "", "ODD / http/1.1\r\nHost: evil.test\r\n\r\n" },
};

static void only_what_names_the_host_without_doubt_passes(void **state)
{
	(void)state;
	for (size_t i = 0; i < 2 * LENGTH(rows); i++) {
		const struct row *row = &rows[i / 2];
		struct inspector inspector = { "good.test", .others = row->others };
		auto_free char *text = text_format("%s%s", row->passes, row->refused);

		if (feed(&inspector, text, i % 2 ? 1 : SIZE_MAX) != strlen(row->passes) ||
		    (inspector.state == INSPECT_REFUSED) != (*row->refused != '\0'))
			fail_msg("wrong for %s", text);
	}
}

static void a_chunks_line_must_end_in_crlf(void **state)
{
	struct inspector inspector = { .host = "good.test" };

	(void)state;
	assert_int_equal(feed(&inspector, CHUNKED "1;\nx\r\n", 1), strlen(CHUNKED "1;"));
	assert_int_equal(inspector.state, INSPECT_REFUSED);
}

static void only_the_answer_to_an_upgrade_ends_the_checking(void **state)
{
	static const char decoy[] = "HTTP/1.1 200 OK\r\nContent-Length: 36\r\n\r\n" SWITCHED;
	struct inspector inspector = { .host = "good.test" };

	(void)state;
	assert_int_equal(feed(&inspector, GOOD UPGRADE EVIL, SIZE_MAX), strlen(GOOD UPGRADE));
	inspect_server(&inspector, decoy, strlen(decoy));
	assert_int_equal(feed(&inspector, EVIL, SIZE_MAX), 0);
	assert_true(inspector.is_waiting);
	inspect_server(&inspector, SWITCHED, strlen(SWITCHED));
	assert_int_equal(inspector.state, INSPECT_OVER);
}

static void a_head_has_a_bound(void **state)
{
	auto_free char *endless = text_format(HEAD "X: %0*d", INSPECT_BYTES_MAX, 0);
	struct inspector inspector = { .host = "good.test" };

	(void)state;
	assert_int_equal(feed(&inspector, endless, 4096), 0);
	assert_int_equal(inspector.state, INSPECT_REFUSED);
}

/* A hello for an address, of this size with its padding, in records of 1 KiB. */
static enum inspect_state after_hello_of(size_t size)
{
	auto_free uint8_t *hello = calloc(size, 1);
	auto_free char *stream = malloc(2 * size);
	struct inspector inspector = { .host = "192.0.2.1" };
	char *end = stream;

	assert_true(hello && stream);
	memcpy(hello, &(uint32_t){ htonl(1U << 24 | (uint32_t)(size - 4)) }, 4);
	memcpy(hello + 42, &(uint16_t){ htons((uint16_t)(size - 44)) }, 2);
	memcpy(hello + 44, &(uint32_t){ htonl(21U << 16 | (uint32_t)(size - 48)) }, 4);
	for (size_t at = 0; at < size; at += 1024) {
		const size_t part = size - at < 1024 ? size - at : 1024;

		end = mempcpy(end, (char[]){ TLS_HANDSHAKE, 3, 3, (char)(part >> 8), (char)part },
			      5);
		end = mempcpy(end, hello + at, part);
	}
	inspect_client(&inspector, stream, (size_t)(end - stream));
	return inspector.state;
}

static void a_hello_has_a_bound(void **state)
{
	(void)state;
	assert_int_equal(after_hello_of(32 << 10), INSPECT_TLS_REPLY);
	assert_int_equal(after_hello_of((32 << 10) + 1), INSPECT_REFUSED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_names_the_host_without_doubt_passes),
		cmocka_unit_test(a_chunks_line_must_end_in_crlf),
		cmocka_unit_test(only_the_answer_to_an_upgrade_ends_the_checking),
		cmocka_unit_test(a_head_has_a_bound),
		cmocka_unit_test(a_hello_has_a_bound),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
