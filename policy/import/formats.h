/* The importers. Each fills the sheet from a parsed file, and reports faults through it. */
#pragma once

#include "policy/import/document.h"
#include "policy/import/sheet.h"

void import_claude(struct sheet *sheet, struct json_object *root);
void import_opencode(struct sheet *sheet, struct json_object *root);
void import_srt(struct sheet *sheet, struct json_object *root);
