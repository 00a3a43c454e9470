#include "fs/undo/trie.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare_names(const void *left, const void *right)
{
	const struct trie_node *a = left;
	const struct trie_node *b = right;

	if (a->length != b->length)
		return a->length < b->length ? -1 : 1;
	return memcmp(a->name, b->name, a->length);
}

static struct trie_node *node_new(struct trie *trie, const char *name, size_t length)
{
	struct trie_node *node = calloc(1, sizeof(*node) + trie->value_size);

	if (!node)
		return NULL;
	node->name = strndup(name, length);
	node->length = length;
	if (!node->name) {
		free(node);
		return NULL;
	}
	trie->count++;
	return node;
}

static void node_free(struct trie *trie, struct trie_node *node)
{
	if (trie->release)
		trie->release(node->value);
	trie->count--;
	free(node->name);
	free(node);
}

static void join_siblings(struct trie_node *node, struct trie_node *parent)
{
	node->parent = parent;
	node->previous = NULL;
	node->next = parent ? parent->child : NULL;
	if (node->next)
		node->next->previous = node;
	if (parent)
		parent->child = node;
}

static void leave_siblings(struct trie_node *node)
{
	if (node->next)
		node->next->previous = node->previous;
	if (node->previous)
		node->previous->next = node->next;
	else if (node->parent)
		node->parent->child = node->next;
	node->parent = node->next = node->previous = NULL;
}

struct trie_node *trie_child(const struct trie_node *parent, const char *name, size_t length)
{
	const struct trie_node key = { .name = (char *)name, .length = length };
	struct trie_node **found = parent ? tfind(&key, &parent->index, compare_names) : NULL;

	return found ? *found : NULL;
}

struct trie_node *trie_find(const struct trie *trie, const char *path)
{
	struct trie_node *node = trie->root;

	while (node && *path) {
		size_t length = strcspn(path, "/");

		node = trie_child(node, path, length);
		path += length + (path[length] == '/');
	}
	return node;
}

struct trie_node *trie_add(struct trie *trie, struct trie_node *parent, const char *name,
			   size_t length)
{
	struct trie_node *node = trie_child(parent, name, length);

	if (node)
		return node;
	node = node_new(trie, name, length);
	if (!node || !parent)
		return node;
	if (!tsearch(node, &parent->index, compare_names)) {
		node_free(trie, node);
		return NULL;
	}
	join_siblings(node, parent);
	return node;
}

struct trie_node *trie_reach(struct trie *trie, const char *path)
{
	if (!trie->root)
		trie->root = node_new(trie, "", 0);

	struct trie_node *node = trie->root;

	while (node && *path) {
		size_t length = strcspn(path, "/");

		node = trie_add(trie, node, path, length);
		path += length + (path[length] == '/');
	}
	return node;
}

void trie_detach(struct trie_node *node)
{
	if (node->parent)
		tdelete(node, &node->parent->index, compare_names);
	leave_siblings(node);
}

static struct trie_node **index_entry(const struct trie_node *node)
{
	return node->parent ? tfind(node, &node->parent->index, compare_names) : NULL;
}

/* The names stay where they are, so each index stays sorted and nothing is allocated. */
void trie_swap(struct trie_node *a, struct trie_node *b)
{
	const struct trie_node was = *a;
	struct trie_node **a_entry = index_entry(a);
	struct trie_node **b_entry = index_entry(b);
	struct trie_node *b_parent = b->parent;

	if (a_entry)
		*a_entry = b;
	if (b_entry)
		*b_entry = a;
	a->name = b->name;
	a->length = b->length;
	b->name = was.name;
	b->length = was.length;
	leave_siblings(a);
	leave_siblings(b);
	join_siblings(a, b_parent);
	join_siblings(b, was.parent);
}

static void keep_key(void *key)
{
	(void)key;
}

void trie_drop(struct trie *trie, struct trie_node *node)
{
	if (!node)
		return;
	trie_detach(node);
	if (node == trie->root)
		trie->root = NULL;
	for (struct trie_node *at = trie_deepest(node), *next; at; at = next) {
		next = trie_next_up(at, node);
		tdestroy(at->index, keep_key);
		node_free(trie, at);
	}
}

void trie_clear(struct trie *trie)
{
	trie_drop(trie, trie->root);
}

struct trie_node *trie_skip(const struct trie_node *node, const struct trie_node *top)
{
	while (node != top && !node->next)
		node = node->parent;
	return node == top ? NULL : node->next;
}

struct trie_node *trie_next(const struct trie_node *node, const struct trie_node *top)
{
	return node->child ? node->child : trie_skip(node, top);
}

struct trie_node *trie_deepest(struct trie_node *top)
{
	while (top && top->child)
		top = top->child;
	return top;
}

struct trie_node *trie_next_up(const struct trie_node *node, const struct trie_node *top)
{
	if (node == top)
		return NULL;
	return node->next ? trie_deepest(node->next) : node->parent;
}

char *trie_path(const struct trie_node *node, const char *root)
{
	if (!node->parent)
		return strdup(root);

	size_t root_length = strcmp(root, "/") == 0 ? 0 : strlen(root);
	size_t size = root_length + (*root != '\0');

	for (const struct trie_node *at = node; at->parent; at = at->parent)
		size += at->length + 1;

	char *path = malloc(size);

	if (!path)
		return NULL;

	char *start = path + size - 1;

	*start = '\0';
	for (const struct trie_node *at = node; at->parent; at = at->parent) {
		start -= at->length;
		memcpy(start, at->name, at->length);
		if (start > path)
			*--start = '/';
	}
	memcpy(path, root, root_length);
	return path;
}
