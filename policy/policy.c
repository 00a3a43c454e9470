#include "policy/policy.h"

#include <stdlib.h>

#include "policy/compiled.h"
#include "policy/describe.h"
#include "policy/match/judge.h"

struct policy *policy_new(const char *workspace, const char *home)
{
	struct policy *policy = calloc(1, sizeof(*policy));

	if (!policy)
		return NULL;
	atomic_init(&policy->references, 1);
	pthread_mutex_init(&policy->cursors.lock, NULL);
	policy->places.workspace = pool_copy(&policy->pool, workspace);
	policy->places.home = home ? pool_copy(&policy->pool, home) : NULL;
	trie_init(&policy->trie, &policy->pool, workspace);
	if (!policy->pool.failed)
		return policy;
	policy_unref(policy);
	return NULL;
}

struct policy *policy_ref(struct policy *policy)
{
	atomic_fetch_add_explicit(&policy->references, 1, memory_order_relaxed);
	return policy;
}

void policy_unref(struct policy *policy)
{
	if (!policy || atomic_fetch_sub(&policy->references, 1) != 1)
		return;
	pthread_mutex_destroy(&policy->cursors.lock);
	free(policy->cursors.buckets);
	free(policy->real_for.items);
	free(policy->unset.items);
	free(policy->notices.items);
	free(policy->exposures.items);
	free(policy->listing.items);
	trie_clear(&policy->trie);
	pool_clear(&policy->pool);
	free(policy);
}

const char *policy_workspace(const struct policy *policy)
{
	return policy->places.workspace;
}

const struct settings *policy_settings(const struct policy *policy)
{
	return &policy->settings;
}

size_t policy_exposures(const struct policy *policy, const struct exposure **ret)
{
	*ret = policy->exposures.items;
	return policy->exposures.count;
}

bool policy_skips_undo(const struct policy *policy, const char *path)
{
	if (!policy->trie.skips_undo)
		return false;

	auto_draft struct draft at;

	return state_at(&policy->trie, path, &at) && (at.state.marks.skip_undo[REACH_ANCHORED] ||
						      at.state.marks.skip_undo[REACH_FLOATING]);
}

bool policy_lifts_protection(const struct policy *policy, const char *path)
{
	auto_draft struct draft at;

	return state_at(&policy->trie, path, &at) && judge_lifted(&at.state.marks);
}

size_t policy_rules(const struct policy *policy, const struct rule **ret)
{
	*ret = policy->listing.items;
	return policy->listing.count;
}

struct strings policy_notices(const struct policy *policy)
{
	return (struct strings){ policy->notices.items, policy->notices.count };
}
