/*
 * A tree of relative paths, in which a whole subtree moves at the cost of one name. The root's
 * path is "". Nothing here recurses, so a tree may be of any depth. The caller does the locking.
 */
#pragma once

#include <stddef.h>

struct trie_node {
	struct trie_node *parent; /* NULL for the root and for a detached node */
	struct trie_node *child, *next, *previous;
	void *index; /* of the children, for tsearch(3) */
	char *name;
	size_t length;
	_Alignas(max_align_t) char value[]; /* starts zeroed */
};

struct trie {
	struct trie_node *root;
	size_t count;
	size_t value_size;
	void (*release)(void *value); /* may be NULL */
};

#define auto_trie __attribute__((cleanup(trie_clear)))

/* Frees every node. The trie can be used again. */
void trie_clear(struct trie *trie);

static inline void *trie_value(struct trie_node *node)
{
	return node ? node->value : NULL;
}

/* These give NULL for a name that is not there, and take NULL for `parent`. */
struct trie_node *trie_child(const struct trie_node *parent, const char *name, size_t length);
struct trie_node *trie_find(const struct trie *trie, const char *path);

/* These add what is missing, and give NULL when memory runs out. */
struct trie_node *trie_add(struct trie *trie, struct trie_node *parent, const char *name,
			   size_t length);
struct trie_node *trie_reach(struct trie *trie, const char *path);

void trie_detach(struct trie_node *node);

/* Trades the places of two subtrees, neither of which holds the other. One may be detached. */
void trie_swap(struct trie_node *a, struct trie_node *b);

/* Frees a subtree. Takes NULL. */
void trie_drop(struct trie *trie, struct trie_node *node);

/* Walks of the subtree at `top`: parents first, the same past `node`'s children, parents last. */
struct trie_node *trie_next(const struct trie_node *node, const struct trie_node *top);
struct trie_node *trie_skip(const struct trie_node *node, const struct trie_node *top);
struct trie_node *trie_deepest(struct trie_node *top);
struct trie_node *trie_next_up(const struct trie_node *node, const struct trie_node *top);

/* The node's path below the absolute path `root`, or relative if that is "". Allocated. */
char *trie_path(const struct trie_node *node, const char *root);
