/* Maven's settings.xml, read by expat. */
#include <errno.h>
#include <expat.h>
#include <string.h>

#include "mount-helper/sandbox/formats/formats.h"
#include "policy/build/tools.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"

/* Of what is named here, all that lies below is judged. The rest is left out. */
#define PUBLIC_PARTS                                                                               \
	"localRepository interactiveMode offline pluginGroups* mirrors* proxies* profiles* "       \
	"activeProfiles* servers servers/server servers/server/id servers/server/username "        \
	"servers/server/password"

#define ROOT "/settings"

static struct {
	LIBRARY_FUNCTION(XML_ParserCreate);
	LIBRARY_FUNCTION(XML_ParserFree);
	LIBRARY_FUNCTION(XML_SetUserData);
	LIBRARY_FUNCTION(XML_SetElementHandler);
	LIBRARY_FUNCTION(XML_SetCharacterDataHandler);
	LIBRARY_FUNCTION(XML_Parse);
	LIBRARY_FUNCTION(XML_GetErrorCode);
} expat;

struct maven_reader {
	struct settings_filter *filter;
	char path[512];  /* of the open element */
	size_t skipped;  /* the number of open elements that are left out */
	bool is_leaf;    /* it has had no child yet, so its start is not printed */
	char text[4096]; /* of the leaf */
	size_t length;   /* of that, had it been kept whole */
};

static bool load_expat(void)
{
	void *library = dlopen("libexpat.so.1", RTLD_LAZY);

	return library && LIBRARY_FIND(library, expat, XML_ParserCreate) &&
	       LIBRARY_FIND(library, expat, XML_ParserFree) &&
	       LIBRARY_FIND(library, expat, XML_SetUserData) &&
	       LIBRARY_FIND(library, expat, XML_SetElementHandler) &&
	       LIBRARY_FIND(library, expat, XML_SetCharacterDataHandler) &&
	       LIBRARY_FIND(library, expat, XML_Parse) &&
	       LIBRARY_FIND(library, expat, XML_GetErrorCode);
}

static bool is_public(const struct maven_reader *reader)
{
	const char *part = path_below(reader->path, ROOT);

	if (part && strcmp(part, "proxies") == 0)
		return !settings_relay_has_proxy(reader->filter->copy);
	return part && (!*part || tool_list_has(PUBLIC_PARTS, part));
}

static void start_element(void *context, const char *name, const char **attributes)
{
	struct maven_reader *reader = context;
	const size_t used = strlen(reader->path);

	(void)attributes;
	if (reader->is_leaf)
		fprintf(reader->filter->out, "<%s>\n", path_name(reader->path));
	reader->is_leaf = reader->skipped == 0 &&
			  (size_t)snprintf(reader->path + used, sizeof(reader->path) - used, "/%s",
					   name) < sizeof(reader->path) - used &&
			  is_public(reader);
	reader->length = 0;
	if (!reader->is_leaf) {
		reader->path[used] = '\0';
		reader->skipped++;
	}
}

static void add_text(void *context, const char *text, int length)
{
	struct maven_reader *reader = context;

	if (reader->length + (size_t)length < sizeof(reader->text))
		memcpy(reader->text + reader->length, text, (size_t)length);
	reader->length += (size_t)length;
}

/* As in ${env.NEXUS_TOKEN}, which gives a secret only to a run that is passed it. */
static bool is_variable(const char *value)
{
	return strncmp(value, "${env.", strlen("${env.")) == 0 &&
	       strcmp(value + strcspn(value, "}:"), "}") == 0;
}

/* Allocated; NULL if the leaf is left out. */
static char *judge_leaf(struct maven_reader *reader)
{
	const char *name = path_name(reader->path);
	const char *property = strstr(reader->path, "/properties/");

	if (reader->length >= sizeof(reader->text))
		return NULL;
	while (reader->length > 0 && strchr(SETTINGS_BLANKS, reader->text[reader->length - 1]))
		reader->length--;
	reader->text[reader->length] = '\0';

	const char *value = reader->text + strspn(reader->text, SETTINGS_BLANKS);

	if (!*value || is_variable(value))
		return strdup(value);
	if (property && !settings_property_is_public(property + strlen("/properties/"), value))
		return NULL;
	return settings_judge(reader->filter, name, value);
}

static void print_leaf(FILE *out, const char *name, const char *value)
{
	fprintf(out, "<%s>", name);
	for (; *value; value++)
		if (strchr("<>&", *value))
			fprintf(out, "&#%d;", *value);
		else
			fputc(*value, out);
	fprintf(out, "</%s>\n", name);
}

static void end_element(void *context, const char *name)
{
	struct maven_reader *reader = context;

	if (reader->skipped > 0) {
		reader->skipped--;
		return;
	}

	auto_free char *value = reader->is_leaf ? judge_leaf(reader) : NULL;

	if (value)
		print_leaf(reader->filter->out, name, value);
	else if (!reader->is_leaf)
		fprintf(reader->filter->out, "</%s>\n", name);
	else if (strcmp(reader->path, ROOT) == 0)
		print_leaf(reader->filter->out, name, "");
	reader->is_leaf = false;
	*strrchr(reader->path, '/') = '\0';
}

int maven_print_public(struct settings_filter *filter, char *text, size_t size)
{
	struct maven_reader reader = { .filter = filter };
	const long start = ftell(filter->out);

	if (!load_expat())
		return -ELIBACC;

	XML_Parser parser = expat.XML_ParserCreate(NULL);

	if (!parser)
		return -ENOMEM;
	expat.XML_SetUserData(parser, &reader);
	expat.XML_SetElementHandler(parser, start_element, end_element);
	expat.XML_SetCharacterDataHandler(parser, add_text);
	(void)expat.XML_Parse(parser, text, (int)size, true);

	const enum XML_Error error = expat.XML_GetErrorCode(parser);

	expat.XML_ParserFree(parser);
	if (error == XML_ERROR_NO_MEMORY)
		return -ENOMEM;
	return error == XML_ERROR_NONE && ftell(filter->out) > start ? 0 : -EBADMSG;
}
