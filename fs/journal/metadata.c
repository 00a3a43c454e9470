#include "fs/journal/metadata.h"

#include <linux/limits.h>
#include <string.h>

#include "fs/journal/record.h"
#include "policy/util/fd.h"
#include "policy/util/scope.h"

#define KNOWN "x"

static const char digits[] = "0123456789abcdef";

static bool is_restored(const char *name)
{
	static const char user[] = "user.", acl[] = "system.posix_acl_";

	return strncmp(name, user, strlen(user)) == 0 || strncmp(name, acl, strlen(acl)) == 0;
}

static int encode(struct bytes *text, const char *data, size_t size, char end)
{
	int result = 0;

	for (size_t i = 0; result == 0 && i < size; i++) {
		const unsigned char byte = (unsigned char)data[i];

		result = bytes_add(text, (char[]){ digits[byte >> 4], digits[byte & 15] }, 2);
	}
	return result < 0 ? result : bytes_add(text, &end, 1);
}

/* Steps past one field and its `end`. The result has a NUL that its size does not count. */
static int decode(const char **text, char end, struct bytes *ret)
{
	const size_t length = strspn(*text, digits);

	if (length % 2 != 0 || (*text)[length] != end)
		return -EBADMSG;
	for (size_t i = 0; i < length; i += 2) {
		const char pair[] = { (*text)[i], (*text)[i + 1], '\0' };
		const unsigned char byte = (unsigned char)strtoul(pair, NULL, 16);

		if (bytes_add(ret, &byte, 1) < 0)
			return -ENOMEM;
	}
	*text += length + 1;
	if (bytes_add(ret, "", 1) < 0)
		return -ENOMEM;
	ret->size--;
	return 0;
}

/* Calls `found` for each attribute that undo restores. */
static int each_name(int pin, int (*found)(void *context, int pin, const char *name), void *context)
{
	ssize_t size = backing_listxattr(pin, NULL, 0);

	if (size <= 0)
		return size == -EOPNOTSUPP ? 0 : (int)size;

	auto_free char *names = malloc(XATTR_LIST_MAX);
	int result = 0;

	size = names ? backing_listxattr(pin, names, XATTR_LIST_MAX) : -ENOMEM;
	for (ssize_t at = 0; result == 0 && at < size; at += (ssize_t)strlen(names + at) + 1)
		if (is_restored(names + at))
			result = found(context, pin, names + at);
	return size < 0 ? (int)size : result;
}

static int add_attribute(void *text, int pin, const char *name)
{
	auto_free char *value = malloc(XATTR_SIZE_MAX);
	ssize_t size = value ? backing_getxattr(pin, name, value, XATTR_SIZE_MAX) : -ENOMEM;

	if (size < 0)
		return size == -ENODATA ? 0 : (int)size;

	int result = encode(text, name, strlen(name), '=');

	return result < 0 ? result : encode(text, value, (size_t)size, ';');
}

/* *ret is allocated, or NULL if the mode keeps them from us. */
static int xattrs_read(int pin, char **ret)
{
	auto_bytes struct bytes text = { 0 };
	int result = bytes_add(&text, KNOWN, strlen(KNOWN));

	if (result == 0)
		result = each_name(pin, add_attribute, &text);
	if (result == 0)
		result = bytes_add(&text, "", 1);
	if (result == 0)
		*ret = strdup(text.data);
	if (result == -EACCES) {
		*ret = NULL;
		return 0;
	}
	return result == 0 && !*ret ? -ENOMEM : result;
}

static bool is_known(const char *text)
{
	return text && strncmp(text, KNOWN, strlen(KNOWN)) == 0;
}

bool xattrs_differ(const char *a, const char *b)
{
	return is_known(a) && is_known(b) && strcmp(a, b) != 0;
}

static int remove_attribute(void *permit, int pin, const char *name)
{
	return backing_removexattr(permit, pin, name);
}

/* Only those who may write a file may change its user attributes, and an ACL sets the mode. */
static int let_owner_write(const struct permit *permit, int pin)
{
	struct stat st;

	if (fstat(pin, &st) < 0)
		return -errno;
	return backing_chmod(permit, pin, (st.st_mode & ALLPERMS) | S_IRUSR | S_IWUSR);
}

static int set_next(const struct permit *permit, int pin, const char **text)
{
	auto_bytes struct bytes name = { 0 };
	auto_bytes struct bytes value = { 0 };
	int result = decode(text, '=', &name);

	if (result == 0 && strlen(name.data) != name.size)
		result = -EBADMSG;
	if (result == 0)
		result = decode(text, ';', &value);
	if (result == 0)
		result = is_restored(name.data) ? let_owner_write(permit, pin) : -EBADMSG;
	return result < 0 ? result
			  : backing_setxattr(permit, pin, name.data, value.data, value.size, 0);
}

int xattrs_restore(const struct permit *permit, int pin, const char *text)
{
	auto_free char *now = NULL;
	int result = is_known(text) ? xattrs_read(pin, &now) : 0;

	if (result < 0 || !is_known(text) || (now && !xattrs_differ(now, text)))
		return result;
	result = let_owner_write(permit, pin);
	if (result == 0)
		result = each_name(pin, remove_attribute, (void *)permit);
	for (text += strlen(KNOWN); result == 0 && *text;)
		result = set_next(permit, pin, &text);
	/* A copy of the workspace may be on a filesystem that has none. */
	return result == -EOPNOTSUPP ? 0 : result;
}

int metadata_read(const struct backing *backing, const char *path, struct metadata *ret)
{
	struct stat st = { 0 };
	auto_fd int pin = backing_pin(backing, path, &st);
	char *text = NULL;

	if (pin == -ENOENT || pin == -ENOTDIR || pin == -ELOOP) {
		*ret = (struct metadata){ 0 };
		return 0;
	}

	int result = pin < 0 ? pin : 0;

	if (result == 0 && S_ISLNK(st.st_mode))
		result = backing_pinned_link(pin, &text);
	else if (result == 0 && (S_ISREG(st.st_mode) || S_ISDIR(st.st_mode)))
		result = xattrs_read(pin, &text);
	if (result < 0)
		return result;
	*ret = (struct metadata){ state_of(&st), (uint64_t)st.st_blocks * 512, text };
	return 0;
}

void metadata_clear(struct metadata *metadata)
{
	free(take_ptr(&metadata->text));
}

bool metadata_matches(const struct metadata *metadata, const struct turn_record *record)
{
	if (!state_alike(&metadata->state, &record->state))
		return false;
	return S_ISLNK(metadata->state.mode) ? strcmp(metadata->text, record->text) == 0
					     : !xattrs_differ(metadata->text, record->text);
}
