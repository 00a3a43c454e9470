/* What --help prints. */
#pragma once

#include <stdio.h>

#include "mount-helper/cli/command.h"

void help_overview(FILE *out);
void help_command(const struct command *command, FILE *out);
