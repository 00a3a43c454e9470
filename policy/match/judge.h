/* What a state comes to. All of precedence is here. */
#pragma once

#include "policy/match/state.h"

struct judgement {
	struct decision decisions[OP_COUNT];
	const struct rule *redirects;
	enum zone zone;
	bool crossable;
};

/* `fallback_allows` is the [ask] setting. */
struct judgement judge(const struct trie *trie, const struct state *state, bool fallback_allows);

/* The last rule for `op` that matches exactly, or 0. */
clause_id judge_last_rule(const struct trie *trie, const struct marks *marks, enum view view,
			  enum op op);

/* Whether an exception lifts the built-in protections that can be lifted. */
bool judge_lifted(const struct marks *marks);

/* The protection of this kind that is in force, or 0. */
clause_id judge_protection(const struct trie *trie, const struct marks *marks, enum role role);
