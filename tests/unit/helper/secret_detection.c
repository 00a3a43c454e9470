#include "tests/mount/harness/harness.h"

#include "policy/util/secret.h"

/* Split, so that no scanner takes these made-up values for real ones. */
#define GITHUB                                                                                     \
	"ghp"                                                                                      \
	"_madeUp0123456789"
#define PRIVATE_KEY                                                                                \
	"-----BEGIN OPENSSH PRIVATE"                                                               \
	" KEY-----\nmadeup\n"

static void a_variable_is_secret_by_its_name_or_its_value(void **state)
{
	static const struct {
		const char *name, *value;
		bool secret;
	} rows[] = {
		{ "GITHUB_TOKEN", "x", true },
		{ "AWS_SECRET_ACCESS_KEY", "x", true },
		{ "PGPASSWORD", "1234", true },
		{ "MYSQL_PWD", "madeup", true },
		{ "DB_PASS", "1234", true },
		{ "npm_config__authToken", "x", true },
		{ "apiKey2", "x", true },
		{ "", "//me:madeup@registry.example.com/npm", true },
		{ "", "//registry.example.com:8443/@scope", false },
		{ "SONAR_LOGIN", "madeup", true },
		{ "GRADLE_OPTS", "-Xmx1g -Dsonar.login=madeup", true },
		{ "API_TOKENS", "a,b", true },
		{ "TOKEN_FILE", "madeup", true },
		{ "A", GITHUB, true },
		{ "A", "--header=x " GITHUB, true },
		{ "A", PRIVATE_KEY, true },
		{ "A", "postgres://u:madeup@db/x", true },
		{ "A", "redis://:made/up@db", true },
		{ "A", "smtp://me@example.invalid:madeup@db", true },
		{ "A", "Server=db;Password=madeup;", true },
		{ "A", "{\"client_secret\": \"madeup\"}", true },
		{ "A", "Authorization: Basic bWFkZXVw", true },
		{ "JAVA_OPTS", "-Xmx1g -Ddb.password=madeup", true },
		{ "PGPASS", "madeup", true },
		{ "WALLET_MNEMONIC", "made up", true },
		{ "ALERT_WEBHOOK_URL", "https://example.invalid/madeup", true },
		{ "alert.webhook.url", "https://example.invalid/madeup", true },
		{ "KEYPASS", "madeup", true },
		{ "BUNDLE_GEMS__EXAMPLE__COM", "me:madeup", true },
		{ "OTEL_EXPORTER_OTLP_HEADERS", "x-team=madeup", true },
		{ "KUBECONFIG_DATA", "bWFkZXVw", true },
		{ "A", "https://example.invalid/c?sv=1&sig=made%2Fup", true },
		{ "API_KEY_APP_STORE", "madeup1", true },
		{ "USE_TOKEN", "madeup", true },
		{ "SECRET_STORE", "postgres://u:madeup@db", true },
		{ "BUNDLE_BUILD__PG", "--with-pg-config=/x", false },
		{ "GCM_CREDENTIAL_STORE", "cache", false },
		{ "CARGO_REGISTRY_CREDENTIAL_PROVIDER", "cargo:token", false },
		{ "HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", false },
		{ "TOKEN_LIMIT", "100", false },
		{ "KEYMAP", "us", false },
		{ "MONKEY", "x", false },
		{ "CFLAGS", "-O2 -DKEY=abc -DMAX_TOKEN=64 -DUSE_PASSWORD=yes", false },
		{ "GIT_AUTHOR_NAME", "x", false },
		{ "GIT_CONFIG_KEY_0", "user.name", false },
		{ "TOKENIZERS_PARALLELISM", "false", false },
		{ "MAX_TOKENS", "4096", false },
		{ "SKIP_AUTH", "1", false },
		{ "AUTH_URL", "https://example.invalid", false },
		{ "PASSWORD_STORE_DIR", "/home/u/store", false },
		{ "GITHUB_TOKEN", "", false },
		{ "PATH", "/opt/token:/home/u/hf_models/bin:/x/sk-learn/bin:/x/task-ant-1", false },
		{ "LS_COLORS", "di=01;34:*.key=01;31:*.token=01:*.c=0", false },
		{ "A", "ssh://git@example.invalid:22/x@y", false },
		{ "A", "http://[::1]:80/@scope/x", false },
		{ "A", "-----BEGIN CERTIFICATE-----", false },
	};

	(void)state;
	for (size_t i = 0; i < LENGTH(rows); i++)
		if (secret_variable(rows[i].name, rows[i].value) != rows[i].secret)
			fail_now("wrong for %s=%s", rows[i].name, rows[i].value);
}

static void a_command_line_loses_its_secrets_and_nothing_else(void **state)
{
	/* A tilde separates words. */
	static const struct {
		const char *given, *want;
	} rows[] = {
		{ "x~--token=made up~y", "x~--token=***~y" },
		{ "x~--password~made up~y", "x~--password~***~y" },
		{ "env~API_KEY=made up~A=b~x", "env~API_KEY=***~A=b~x" },
		{ "x~" GITHUB "~y", "x~***~y" },
		{ "x~-H~Authorization: Basic bWFk~y", "x~-H~Authorization: ***~y" },
		{ "x~-H~X-Api-Key:madeup", "x~-H~X-Api-Key:***" },
		{ "x~https://u:made@up@host/a@b", "x~https://u:***@host/a@b" },
		{ "x~https://host/?token=madeup&a=b", "x~https://host/?token=***&a=b" },
		{ "x~-d~{\"password\": \"made up\", \"a\": 1}",
		  "x~-d~{\"password\": *** \"a\": 1}" },
		{ "x~" PRIVATE_KEY "~y", "x~***~y" },
		{ "x~-u~me:madeup", "x~-u~me:***" },
		{ "x~-ume:madeup", "x~-ume:***" },
		{ "x~https://host/?a=b&sig=made%2Fup&c=d", "x~https://host/?a=b&sig=***&c=d" },
		{ "redis-cli~-a~madeup~-p~1", "redis-cli~-a~***~-p~1" },
		{ "openssl~rsa~-passin~pass:madeup", "openssl~rsa~-passin~pass:***" },
		{ "gh~secret~set~X~--body~madeup", "gh~secret~set~X~--body~***" },
		{ "git~config~github.token~madeup", "git~config~github.token~***" },
		{ "gh~pr~create~--body~text~-a~me", NULL },
		{ "mysql~-pmadeup~db", "mysql~-p***~db" },
		{ "sshpass~-p~madeup~x", "sshpass~-p~***~x" },
		{ "npm~config~set~//h/:_authToken~madeup", "npm~config~set~//h/:_authToken~***" },
		{ "x~a-from-a-variable-b~visible", "x~a-***-b~visible" },
		{ "sh~-c~TOKEN='made up' make; x --secret made\\ up|y",
		  "sh~-c~TOKEN=*** make; x --secret ***|y" },
		{ "sh~-ec~x -H 'Authorization: Bearer madeup' y " GITHUB,
		  "sh~-ec~x -H 'Authorization: ***' y ***" },
		{ "make~CFLAGS=-O2~KEYMAP=us~~test", NULL },
		{ "pytest~test_token.py::test_key~-k~token~x", NULL },
		{ "npm~run~auth:test~--password-stdin~x~--token~--y", NULL },
		{ "sort~--key=2~-u~a", NULL },
		{ "mkdir~-p~a", NULL },
	};
	char secret[] = "MY_TOKEN=from-a-variable", plain[] = "PLAIN=visible";

	(void)state;
	for (size_t i = 0; i < LENGTH(rows); i++) {
		auto_free char *given = strdup(rows[i].given);
		auto_list struct list masked = { 0 };
		char *words[16] = { NULL }, found[256] = "", *end = found;
		size_t count = 0;

		for (char *rest = given; rest;)
			words[count++] = strsep(&rest, "~");
		must(secret_mask_command(words, (char *[]){ secret, plain, NULL }, &masked));
		for (size_t j = 0; j < masked.count; j++)
			end = stpcpy(stpcpy(end, j > 0 ? "~" : ""), masked.items[j]);
		assert_string_equal(found, rows[i].want ? rows[i].want : rows[i].given);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_variable_is_secret_by_its_name_or_its_value),
		cmocka_unit_test(a_command_line_loses_its_secrets_and_nothing_else),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
