#include "policy/assemble/links.h"

#include <errno.h>
#include <string.h>

#include "policy/base/path.h"
#include "policy/base/scope.h"
#include "policy/match/judge.h"

/* What no program could reach either is no failure; a look that was cut short is. */
static void note_failure(struct builder *builder, int result, const char *path)
{
	builder->pool->failed |= result == -ENOMEM;
	if (result == -EIO || result == -EMFILE || result == -ENFILE) {
		builder->host_error = result;
		builder->host_error_path = pool_copy(builder->pool, path);
	}
}

/* A program that may change the directory's mode may have locked it, and can unlock it again. */
static void note_locked(struct builder *builder, const char *dir)
{
	auto_draft struct draft at;

	builder->pool->failed |= !state_at(builder->trie, dir, &at);
	if (builder->pool->failed ||
	    judge(builder->trie, &at.state, false).decisions[OP_MODIFY].verdict > VERDICT_ASK)
		return;
	builder->host_error = -EACCES;
	builder->host_error_path = pool_copy(builder->pool, dir);
}

/* A pool that has failed hands out "" for every text, and that must not reach the host. */
static bool is_usable(const struct builder *builder, const char *path)
{
	return path && !builder->pool->failed;
}

/* Allocated; NULL if it cannot be resolved, which leaves the caller with what it has. */
static char *resolve(struct builder *builder, const char *path)
{
	char *real = NULL;
	int result = is_usable(builder, path)
			     ? builder->host.resolve(builder->host.context, path, &real)
			     : -ENOMEM;

	note_failure(builder, result, path);
	return result < 0 ? NULL : real;
}

const char *links_clean(struct builder *builder, const char *path)
{
	if (path[0] != '/')
		return NULL;

	bool climbs = pattern_climbs(path);
	char *clean = climbs ? resolve(builder, path) : strdup(path);
	char *out = clean;

	builder->pool->failed |= !clean && !climbs;
	if (!clean)
		return NULL;
	for (const char *in = clean; *in;) {
		size_t length = 1 + strcspn(in + 1, "/");

		if (length > 2 || (length == 2 && in[1] != '.'))
			out = (char *)memmove(out, in, length) + length;
		in += length;
	}
	out += out == clean;
	*out = '\0';
	return pool_take(builder->pool, clean);
}

/* Skips the "./" and "../" that a text starts with, and takes the real `dir` up accordingly. */
static const char *climb(char *dir, const char *text)
{
	for (;; text += strcspn(text, "/")) {
		text += strspn(text, "/");
		if (path_below(text, "..")) {
			char *slash = strrchr(dir, '/');

			slash[slash == dir] = '\0';
		} else if (!path_below(text, ".")) {
			return text;
		}
	}
}

/* A ".." after a name means what the links before it make of it. The last name is not followed. */
static const char *resolve_parent(struct builder *builder, char *target)
{
	size_t length = strlen(target);

	while (length > 1 && target[length - 1] == '/')
		target[--length] = '\0';

	const char *name = path_name(target);

	if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		return links_clean(builder, target);

	const char *parent = links_clean(builder, pool_take(builder->pool, path_parent(target)));

	return parent ? pool_take(builder->pool, path_join(parent, name)) : NULL;
}

/* Where the text of `link` leads. The links in it are left for later hops, so that each is seen. */
static const char *follow_text(struct builder *builder, const char *link, const char *text)
{
	auto_free char *dir = path_parent(text[0] == '/' ? "/" : link);
	auto_free char *target = dir ? path_join(dir, climb(dir, text)) : NULL;

	builder->pool->failed |= !target;
	if (!target)
		return NULL;
	return pattern_climbs(target) ? resolve_parent(builder, target)
				      : links_clean(builder, target);
}

/* How much of the start of `path` is known to hold no link. */
static size_t known_real(const struct builder *builder, const char *path)
{
	const char *const roots[] = { builder->start_dir, builder->policy->places.workspace,
				      builder->policy->places.home };
	size_t longest = 0;

	for (size_t i = 0; i < LENGTH(roots); i++)
		if (roots[i] && roots[i][1] && path_below(path, roots[i]) &&
		    strlen(roots[i]) > longest)
			longest = strlen(roots[i]);
	return longest;
}

/* Follows the first link in the trail's end, if there is one. It stops at what is absent. */
static bool extend(struct builder *builder, struct trail *trail)
{
	const struct builder_host *host = &builder->host;
	const char *path = trail->end;

	for (size_t length = known_real(builder, path); path[length] && path[length + 1];) {
		length += 1 + strcspn(path + length + 1, "/");

		auto_free char *prefix = strndup(path, length);
		auto_free char *text = NULL;
		int result = is_usable(builder, prefix)
				     ? host->read_link(host->context, prefix, &text)
				     : -ENOMEM;

		if (result == -EINVAL)
			continue;

		const char *target = result < 0 ? NULL : follow_text(builder, prefix, text);
		const char *rest = path + length + (path[length] == '/');

		note_failure(builder, result, path);
		if (result == -EACCES)
			note_locked(builder, pool_take(builder->pool, path_parent(prefix)));
		trail->exists = target != NULL;
		if (!target)
			return false;
		trail->end = pool_take(builder->pool, path_join(target, rest));
		trail->hops[trail->count++] =
			(struct hop){ pool_copy(builder->pool, prefix), trail->end };
		return !builder->pool->failed;
	}
	return false;
}

void links_trace(struct builder *builder, const char *path, struct trail *ret)
{
	ret->count = 0;
	ret->end = path;
	ret->exists = true;
	while (extend(builder, ret))
		if (ret->count == MAX_HOPS) {
			ret->exists = false;
			return;
		}
}

const char *links_plantable(struct builder *builder, const struct trail *trail)
{
	for (size_t i = 0; i < trail->count; i++) {
		auto_draft struct draft at;

		if (!state_at(builder->trie, trail->hops[i].link, &at)) {
			builder->pool->failed = true;
			return trail->hops[i].link;
		}

		struct judgement judgement = judge(builder->trie, &at.state, false);

		if (judgement.decisions[OP_CREATE].verdict == VERDICT_ALLOW && !judgement.redirects)
			return trail->hops[i].link;
	}
	return NULL;
}

/* An any-depth pattern's literal part is looked for at the workspace root. */
static struct pattern literal_part(struct builder *builder, clause_id clause)
{
	struct pattern pattern = builder->trie->clauses.items[clause].pattern;

	if (!pattern.base)
		pattern.base = builder->policy->places.workspace;
	return pattern_split(builder->pool, pattern);
}

/*
 * A built-in protection never spreads over the whole workspace, and a credential that is kept in
 * the workspace, as in a repository of dot-files, is what the user came to work on.
 */
static bool spares(const struct builder *builder, const struct clause *clause,
		   struct pattern target)
{
	const struct pattern_places *places = &builder->policy->places;

	if (clause->role == ROLE_RULE)
		return false;
	if (!*target.rest && path_below(places->workspace, target.base))
		return true;
	return clause->role == ROLE_SECRET && path_below(target.base, places->workspace) &&
	       !(places->home && path_below(places->home, places->workspace));
}

/* A rule that leaves a file free to be read and moved loses nothing with a link. */
static bool holds_its_links(const struct clause *clause)
{
	return clause->role != ROLE_RULE || (clause->ops & (1U << OP_READ | 1U << OP_UNLINK));
}

static const char *cover(struct builder *builder, clause_id clause, struct pattern pattern)
{
	struct trail trail;

	links_trace(builder, pattern.base, &trail);
	for (size_t i = 0; i < trail.count; i++) {
		const struct clause *restriction = &builder->trie->clauses.items[clause];
		bool leading = *pattern.rest || strcmp(trail.hops[i].link, pattern.base) != 0;

		pattern.base = trail.hops[i].path;
		if (spares(builder, restriction, pattern))
			return NULL;
		if (leading && holds_its_links(restriction))
			trie_hold_link(builder->trie, clause, trail.hops[i].link);
		trie_alias(builder->trie, clause, pattern, true);
	}
	return trail.exists ? trail.end : NULL;
}

const char *links_cover(struct builder *builder, clause_id clause)
{
	return cover(builder, clause, literal_part(builder, clause));
}

void links_cover_target(struct builder *builder, clause_id protection, const char *link)
{
	if (!builder->excepted || !policy_lifts_protection(builder->policy, link))
		cover(builder, protection, (struct pattern){ link, "" });
}

struct search {
	struct builder *builder;
	clause_id protection;
};

static int cover_found(void *state, const char *link)
{
	const struct search *search = state;

	links_cover_target(search->builder, search->protection, link);
	return search->builder->pool->failed ? -ENOMEM : 0;
}

void links_cover_beneath(struct builder *builder, clause_id protection, const char *place)
{
	struct search search = { builder, protection };
	int result = is_usable(builder, place)
			     ? builder->host.each_link(builder->host.context, place, cover_found,
						       &search)
			     : -ENOMEM;

	note_failure(builder, result, place);
	if (result == -EACCES)
		note_locked(builder, place);
}

void links_widen(struct builder *builder, clause_id clause)
{
	struct pattern pattern = literal_part(builder, clause);
	struct trail trail;

	links_trace(builder, pattern.base, &trail);

	const char *plantable = links_plantable(builder, &trail);
	struct clause *widening = &builder->trie->clauses.items[clause];

	if (plantable && widening->role == ROLE_RULE && widening->pattern.base)
		widening->void_because = pool_format(
			builder->pool,
			"it leads through %s, a link that a program could change; name %s instead",
			plantable, trail.end);
	pattern.base = trail.end;
	if (!plantable && trail.count > 0)
		trie_alias(builder->trie, clause, pattern, false);
}
