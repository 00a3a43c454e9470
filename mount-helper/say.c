#include "mount-helper/say.h"

#include <stdarg.h>
#include <stdio.h>

#include "policy/base/scope.h"
#include "policy/base/text.h"

void say(const char *format, ...)
{
	va_list arguments;
	auto_free char *raw = NULL;

	va_start(arguments, format);
	if (vasprintf(&raw, format, arguments) < 0)
		raw = NULL;
	va_end(arguments);

	auto_free char *inert = raw ? text_escape(raw) : NULL;

	(void)fprintf(stderr, "hedgefs: %s\n", inert ? inert : "out of memory");
}
