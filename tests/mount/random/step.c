#include "tests/mount/random/step.h"

#include <string.h>

static void append(char path[STEP_PATH], const char *text)
{
	size_t used = strlen(path);

	(void)snprintf(path + used, STEP_PATH - used, "%s", text);
}

static void draw_path(struct dice *dice, bool to_folder, char path[STEP_PATH])
{
	static const char *const parents[] = {
		"", "", "", "a/", "a/", "b/", "a/a/", "a/b/", "b/a/"
	};
	static const char *const folders[] = { "a", "b" };
	static const char *const files[] = { "f", "g", "k" };
	static const char *const odd_parents[] = { "f/", "g/", "a/k/", "g/a/" };

	append(path, dice_roll(dice, 10) ? dice_pick(dice, parents) : dice_pick(dice, odd_parents));
	if (dice_roll(dice, 10) == 0)
		to_folder = !to_folder;
	append(path, to_folder ? dice_pick(dice, folders) : dice_pick(dice, files));
}

static const struct call *draw_call(struct dice *dice)
{
	const struct call *call = calls;
	unsigned total = 0;

	for (size_t i = 0; i < call_count; i++)
		total += calls[i].weight;
	for (unsigned roll = dice_roll(dice, total + !total); roll >= call->weight; call++)
		roll -= call->weight;
	return call;
}

static unsigned draw_choice(struct dice *dice, const struct choice *choices)
{
	size_t count = 1;

	while (choices[count].name)
		count++;
	return dice_roll(dice, count);
}

struct step step_draw(struct dice *dice)
{
	static const char *const climbs[] = { "", "", "../", "../../" };
	struct step step = { .call = draw_call(dice) };
	bool to_folder = strstr(step.call->name, "dir") || dice_roll(dice, 6) == 0;

	draw_path(dice, to_folder, step.path);
	if (step.call->fields & LINK_TEXT) {
		append(step.other, dice_pick(dice, climbs));
		to_folder = dice_roll(dice, 2);
	}
	draw_path(dice, to_folder, step.other);
	step.slot = dice_roll(dice, SLOTS);
	step.offset =
		step.call->fields & OFFSET && dice_roll(dice, 3) ? dice_roll(dice, MAX_OFFSET) : 0;
	step.size = step.call->fields & SIZE ? 1 + dice_roll(dice, MAX_SIZE) : 0;
	if (step.call->choices)
		step.choice = draw_choice(dice, step.call->choices);
	return step;
}

void step_print(FILE *out, const struct step *step)
{
	unsigned fields = step->call->fields;

	(void)fprintf(out, "%u %s", step->player, step->call->name);
	if (fields & PATH)
		(void)fprintf(out, " %s", step->path);
	if (fields & (OTHER_PATH | LINK_TEXT))
		(void)fprintf(out, " %s", step->other);
	if (fields & SLOT)
		(void)fprintf(out, " fd=%u", step->slot);
	if (fields & OFFSET)
		(void)fprintf(out, " offset=%u", step->offset);
	if (fields & SIZE)
		(void)fprintf(out, " size=%u", step->size);
	if (step->call->choices)
		(void)fprintf(out, " %s", step->call->choices[step->choice].name);
	(void)fputc('\n', out);
}

static const char *next_word(char **line)
{
	const char *word = strtok_r(*line, " \n", line);

	return word ? word : "";
}

static bool parse_path(char **line, char ret[STEP_PATH])
{
	append(ret, next_word(line));
	return ret[0] != '\0';
}

static bool parse_number(char **line, const char *label, unsigned bound, unsigned *ret)
{
	const char *word = next_word(line);
	char *end;

	if (strncmp(word, label, strlen(label)) != 0)
		return false;
	*ret = (unsigned)strtoul(word + strlen(label), &end, 10);
	return *end == '\0' && *ret < bound;
}

static bool parse_call(char **line, struct step *step)
{
	const char *word = next_word(line);

	for (size_t i = 0; i < call_count; i++)
		if (strcmp(calls[i].name, word) == 0)
			step->call = &calls[i];
	return step->call;
}

static bool parse_choice(char **line, struct step *step)
{
	const char *word = next_word(line);

	for (; step->call->choices[step->choice].name; step->choice++)
		if (strcmp(step->call->choices[step->choice].name, word) == 0)
			return true;
	return false;
}

bool step_parse(char *line, struct step *ret)
{
	unsigned fields;

	*ret = (struct step){ 0 };
	if (!parse_number(&line, "", PLAYERS, &ret->player) || !parse_call(&line, ret))
		return false;
	fields = ret->call->fields;
	return (!(fields & PATH) || parse_path(&line, ret->path)) &&
	       (!(fields & (OTHER_PATH | LINK_TEXT)) || parse_path(&line, ret->other)) &&
	       (!(fields & SLOT) || parse_number(&line, "fd=", SLOTS, &ret->slot)) &&
	       (!(fields & OFFSET) || parse_number(&line, "offset=", MAX_OFFSET, &ret->offset)) &&
	       (!(fields & SIZE) || parse_number(&line, "size=", MAX_SIZE + 1, &ret->size)) &&
	       (!ret->call->choices || parse_choice(&line, ret));
}
