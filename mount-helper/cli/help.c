#include "mount-helper/cli/help.h"

#include <string.h>

#include "mount-helper/cli/commands.h"
#include "mount-helper/cli/options.h"

#define WIDTH 80

/* Folds each line of the text at spaces. */
static void print_paragraph(const char *text, FILE *out)
{
	(void)fputc('\n', out);
	while (*text) {
		size_t length = strcspn(text, "\n");
		const char *space = length > WIDTH ? memrchr(text, ' ', WIDTH + 1) : NULL;

		if (space)
			length = (size_t)(space - text);
		(void)fprintf(out, "%.*s\n", (int)length, text);
		text += length + (text[length] != '\0');
	}
}

void help_overview(FILE *out)
{
	const struct command *command;

	(void)fputs("Usage: hedgefs COMMAND [OPTIONS] [ARGUMENTS]\n\n"
		    "Give a program a fenced view of a workspace.\n\nCommands:\n",
		    out);
	for (size_t i = 0; (command = commands_at(i)); i++)
		(void)fprintf(out, "  %-11s %s\n", command->name, command->summary);
	(void)fputs("\n'hedgefs COMMAND --help' gives a command's options and an example.\n"
		    "'hedgefs --version' prints the version.\n",
		    out);
}

void help_command(const struct command *command, FILE *out)
{
	const char *operands = command->operands ? command->operands : "";

	(void)fprintf(out, "Usage: hedgefs %s%s%s%s\n", command->name,
		      command->takes ? " [OPTIONS]" : "", *operands ? " " : "", operands);
	print_paragraph(command->summary, out);
	if (command->details)
		print_paragraph(command->details, out);
	(void)fputs("\nOptions:\n", out);
	options_describe(command, out);
	(void)fprintf(out, "\nExample:\n  %s\n", command->example);
}
