/* What real inotify events tell that the earlier ones of their batch have not. */
#include "fs/access/event_batch.h"

#include "tests/mount/harness/harness.h"

static void create(const char *name)
{
	close(must(open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)));
}

static void grow(const char *name)
{
	struct stat st;

	must(stat(name, &st));
	must(truncate(name, st.st_size + 1));
}

/* A word for each event: its name, then n, c and l for news of the name, change and listing. */
static void assert_news(int inotify_fd, const char *wanted)
{
	static struct event_batch batch;
	struct event_news news;
	char found[256] = "";
	char *end = found;

	assert_true(event_batch_read(inotify_fd, &batch) > 0);
	for (const struct inotify_event *event; (event = event_batch_next(&batch, &news));)
		end += sprintf(end, "%s:%s%s%s ", event->name, news.of_name ? "n" : "",
			       news.of_change ? "c" : "", news.of_listing ? "l" : "");
	assert_string_equal(found, wanted);
}

static int watch_two_directories(void)
{
	const uint32_t mask = IN_CREATE | IN_DELETE | IN_MODIFY | IN_ATTRIB;
	const int fd = must(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));

	must(mkdir("one", 0700));
	must(mkdir("two", 0700));
	must(inotify_add_watch(fd, "one", mask));
	must(inotify_add_watch(fd, "two", mask));
	return fd;
}

static void a_name_is_news_once_in_each_batch_and_directory(void **state)
{
	const int fd = watch_two_directories();

	(void)state;
	create("one/a");
	create("one/b");
	create("two/a");
	grow("one/a");
	grow("one/b");
	grow("one/a");
	must(chmod("one/a", 0644));
	assert_news(fd, "a:ncl b:nc a:ncl a:c b:c a: a:c ");
	grow("one/a");
	create("one/c");
	assert_news(fd, "a:nc c:ncl ");
	close(fd);
}

static void a_change_is_news_again_after_the_name_has_gone(void **state)
{
	const int fd = watch_two_directories();

	(void)state;
	for (int round = 0; round < 2; round++) {
		create("one/a");
		grow("one/a");
		must(unlink("one/a"));
	}
	assert_news(fd, "a:ncl a:c a:c a:c a:c a:c ");
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(a_name_is_news_once_in_each_batch_and_directory),
		fixture_test(a_change_is_news_again_after_the_name_has_gone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
