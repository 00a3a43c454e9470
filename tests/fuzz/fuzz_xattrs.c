/* The extended attributes in a record of the journal. Undo sets what they spell, or fails. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "fs/journal/metadata.h"
#include "policy/util/fd.h"
#include "tests/fuzz/target.h"

static FILE *spelled;

static void print_hex(const unsigned char *bytes, size_t size, char end)
{
	for (size_t i = 0; i < size; i++)
		(void)fprintf(spelled, "%02x", bytes[i]);
	(void)fputc(end, spelled);
}

STAND_IN(backing_chmod);
STAND_IN(backing_removexattr);
STAND_IN(backing_setxattr);

int stand_in_backing_chmod(const struct permit *permit, int pin, mode_t mode)
{
	(void)permit;
	(void)pin;
	require(!(mode & (S_ISUID | S_ISGID)));
	return 0;
}

int stand_in_backing_removexattr(const struct permit *permit, int pin, const char *name)
{
	(void)permit;
	(void)pin;
	(void)name;
	return 0;
}

int stand_in_backing_setxattr(const struct permit *permit, int pin, const char *name,
			      const void *value, size_t size, int flags)
{
	(void)permit;
	(void)pin;
	(void)flags;
	require(strstr(name, "user.") == name || strstr(name, "system.posix_acl_") == name);
	print_hex((const unsigned char *)name, strlen(name), '=');
	print_hex(value, size, ';');
	return 0;
}

void target_try(struct input input)
{
	auto_free char *text = input_text(input);
	auto_fd int pin = open(target_folder(), O_PATH | O_CLOEXEC);
	auto_free char *set = NULL;
	size_t size = 0;

	spelled = open_memstream(&set, &size);
	require(spelled && pin >= 0);

	const int result = xattrs_restore(NULL, pin, text);

	require(fclose(spelled) == 0 && (result == 0 || result == -EBADMSG));
	if (*text != 'x')
		require(result == 0 && size == 0);
	else
		require(strncmp(text + 1, set, size) == 0 && (result < 0 || !text[1 + size]));
}
