/* What `git cat-file --batch` answers. No object passes whose name is not its hash. */
#include <errno.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <sys/socket.h>

#include "mount-helper/review/plumbing.h"
#include "policy/util/deadline.h"
#include "policy/util/fd.h"
#include "tests/fuzz/target.h"

/* Their bytes must fit the socket, which nobody reads. */
#define QUESTIONS_MAX 32

static bool has_its_hash(const struct object *blob)
{
	auto_free char *header = text_format("blob %zu", blob->size);
	uint8_t short_hash[SHA1_DIGEST_SIZE], long_hash[SHA256_DIGEST_SIZE];
	struct sha1_ctx sha1;
	struct sha256_ctx sha256;

	require(header);
	sha1_init(&sha1);
	sha1_update(&sha1, strlen(header) + 1, (const uint8_t *)header);
	sha1_update(&sha1, blob->size, (const uint8_t *)blob->data);
	sha1_digest(&sha1, sizeof(short_hash), short_hash);
	sha256_init(&sha256);
	sha256_update(&sha256, strlen(header) + 1, (const uint8_t *)header);
	sha256_update(&sha256, blob->size, (const uint8_t *)blob->data);
	sha256_digest(&sha256, sizeof(long_hash), long_hash);
	return same_text(blob->name.text, held_hex_of(short_hash, sizeof(short_hash)).text) ||
	       same_text(blob->name.text, held_hex_of(long_hash, sizeof(long_hash)).text);
}

void target_try(struct input input)
{
	int ends[2];

	require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);

	auto_fd int ours = ends[0];
	auto_fd int gits = ends[1];
	struct object_reader reader = { .fd = ours, .deadline = deadline_now() + 60000 };
	auto_object struct object blob = { 0 };
	bool has_failed = false;

	require(send(gits, input.data, input.size, 0) == (ssize_t)input.size);
	require(shutdown(gits, SHUT_WR) == 0);
	for (size_t i = 0; i < QUESTIONS_MAX; i++) {
		const int result = object_read(&reader, "HEAD:file", "blob", &blob);

		require(result == 0 || result == -ENOENT || result == -EBADMSG || result == -EIO);
		require(result < 0 || (has_its_hash(&blob) && blob.data[blob.size] == '\0'));
		/* After a reply that is cut short, nothing is taken for the next one. */
		require(!has_failed || result == -EIO);
		has_failed = result == -EIO;
	}
}
