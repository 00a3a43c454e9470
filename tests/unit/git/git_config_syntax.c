/* The parser against git's own, on seeded random text. HEDGEFS_TEST_ROUNDS sets how much. */
#include "fs/git/config.h"
#include "tests/unit/git/scratch.h"

static const char *const plain_lines[] = {
	"[core]\n",
	"[Remote \"a.B\"]\n",
	"[branch \"q\\\"\\\\]\"]\n",
	"\tKey = value\n",
	"\tk-2 = \" a;b#c \"\n",
	"\tk = a  b ; c\n",
	"\tk = \\t\\n\\b\\\\\\\"\n",
	"\tflag\n",
	"\tk =\n",
	"# [x] \\\n",
	"\n",
};

static const char *const fragments[] = {
	"[",
	"]",
	"\"",
	"\\",
	"\\\n",
	"\\\r\n",
	"\r",
	"\r\n",
	"\n",
	" ",
	"\t",
	"=",
	"#",
	";",
	".",
	"a",
	"B",
	"7",
	"-",
	"\\n",
	"\v",
	"\f",
	"\xff",
	"\"\"",
	"k=",
	"[a.B]",
	"_",
	"[x] ",
	"[s \"",
	"\"]",
	"\xef\xbb\xbf",
};

static size_t pick(unsigned *seed, size_t count)
{
	return (size_t)rand_r(seed) % count;
}

/* Plain lines, with a few fragments put in at random places. */
static char *random_config(unsigned seed)
{
	char *text = strdup(pick(&seed, 8) ? "[s]\n" : "");

	for (size_t lines = 1 + pick(&seed, 5); lines > 0; lines--) {
		auto_free char *old = text;

		text = text_format("%s%s", old, plain_lines[pick(&seed, LENGTH(plain_lines))]);
	}
	for (size_t edits = pick(&seed, 4); edits > 0; edits--) {
		auto_free char *old = text;
		const size_t at = pick(&seed, strlen(old) + 1);

		text = text_format("%.*s%s%s", (int)at, old,
				   fragments[pick(&seed, LENGTH(fragments))], old + at);
	}
	if (pick(&seed, 4) == 0)
		text[strlen(text) - 1] = '\0';
	return text;
}

/* As `git config --list -z | tr '\0' '|'` prints it. */
static char *list_entries(const struct git_config *config)
{
	char *text = strdup("");

	for (size_t i = 0; i < config->entry_count; i++) {
		const struct git_entry *entry = &config->entries[i];
		auto_free char *old = text;

		text = text_format("%s%s%s%s|", old, entry->name, entry->value ? "\n" : "",
				   entry->value ? entry->value : "");
	}
	return text;
}

/* Versions of git differ on blanks inside a value, which is why such a line is odd. */
static void level_blanks(char *text)
{
	while ((text = strpbrk(text, "\t\r")))
		*text = ' ';
}

static void compare_with_git(const char *text, const struct git_config *config)
{
	auto_free char *shown = text_escape(text);
	auto_free char *ours = list_entries(config);
	auto_free char *theirs = NULL;

	put_file("sample", text);

	int code = sh("git config --file sample --list -z >list; tr '\\0' '|' <list", &theirs);

	if ((code != 0) != config->broken)
		fail_now("git exits with %d on \"%s\"", code, shown);
	if (config->odd_count > 0) {
		level_blanks(ours);
		level_blanks(theirs);
	}
	if (!config->broken && strcmp(ours, theirs) != 0)
		fail_now("on \"%s\" git reads \"%s\", not \"%s\"", shown, theirs, ours);
}

static void random_text_reads_as_in_git(void **state)
{
	const char *wanted = getenv("HEDGEFS_TEST_ROUNDS");
	const unsigned rounds = wanted ? (unsigned)strtoul(wanted, NULL, 10) : 600;
	unsigned broken = 0;
	unsigned odd = 0;

	(void)state;

	for (unsigned seed = 1; seed <= rounds; seed++) {
		auto_free char *text = random_config(seed);
		auto_config struct git_config config = { 0 };

		must(git_config_parse(text, strlen(text), &config));
		compare_with_git(text, &config);
		broken += config.broken;
		odd += !config.broken && config.odd_count > 0;
	}
	assert_true(broken > rounds / 20 && odd > rounds / 50 && broken + odd < rounds * 3 / 4);
}

static void plain_lines_are_canonical(void **state)
{
	(void)state;
	for (size_t i = 0; i < LENGTH(plain_lines); i++) {
		auto_free char *text = text_format("[s]\n%s", plain_lines[i]);
		auto_config struct git_config config = { 0 };

		must(git_config_parse(text, strlen(text), &config));
		if (config.broken || config.odd_count > 0)
			fail_now("not canonical: %s", plain_lines[i]);
	}
}

static void a_nul_breaks_the_file(void **state)
{
	static const char text[] = "[a]\nb = c\n[core \"fsmonitor\0\"]\nx = y\n";
	auto_config struct git_config config = { 0 };

	(void)state;
	must(git_config_parse(text, sizeof(text) - 1, &config));
	assert_true(config.broken);
	assert_int_equal(config.entry_count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(random_text_reads_as_in_git),
		cmocka_unit_test(plain_lines_are_canonical),
		cmocka_unit_test(a_nul_breaks_the_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
