#include "fs/undo/twins.h"

#include <errno.h>
#include <string.h>

#include "policy/base/scope.h"

/* About 150 bytes each. The kernel holds as many names, which cost the daemon more. */
#define NAMES_MAX (1 << 20)

/* The names of one inode form a ring. A name without twins is in none. */
struct twin {
	struct twin *next, *previous;
	struct trie_node *node;
};

static void leave_ring(void *value)
{
	struct twin *twin = value;

	if (!twin->next)
		return;
	twin->next->previous = twin->previous;
	twin->previous->next = twin->next;
	if (twin->next == twin->previous)
		*twin->next = (struct twin){ 0 };
	*twin = (struct twin){ 0 };
}

void twins_init(struct twins *twins)
{
	*twins = (struct twins){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.names = { .value_size = sizeof(struct twin), .release = leave_ring },
	};
}

void twins_clear(struct twins *twins)
{
	trie_clear(&twins->names);
	pthread_mutex_destroy(&twins->lock);
}

/* Frees a node that stands for nothing, and the parents that only led to it. */
static void prune(struct trie *names, struct trie_node *node)
{
	while (node && !node->child && !((struct twin *)trie_value(node))->next) {
		struct trie_node *parent = node->parent;

		trie_drop(names, node);
		node = parent;
	}
}

static void remove_name(struct trie *names, const char *path)
{
	struct trie_node *node = trie_find(names, path);
	struct twin *twin = trie_value(node);

	if (!twin)
		return;

	struct trie_node *other = twin->next ? twin->next->node : NULL;

	leave_ring(twin);
	prune(names, node);
	prune(names, other);
}

static bool join(struct trie *names, const char *from, const char *to)
{
	remove_name(names, to);

	struct trie_node *old_node = names->count < NAMES_MAX ? trie_reach(names, from) : NULL;
	struct trie_node *new_node = old_node ? trie_reach(names, to) : NULL;
	struct twin *old = trie_value(old_node);
	struct twin *new = trie_value(new_node);

	if (!new || new == old)
		return false;
	if (!old->next)
		*old = (struct twin){ old, old, old_node };
	*new = (struct twin){ old->next, old, new_node };
	old->next->previous = new;
	old->next = new;
	return true;
}

static bool are_twins(const struct twin *a, const struct twin *b)
{
	if (!a || !a->next || !b || !b->next)
		return false;
	for (const struct twin *twin = a->next; twin != a; twin = twin->next)
		if (twin == b)
			return true;
	return false;
}

static bool move(struct trie *names, const char *from, const char *to, bool exchange)
{
	/* A rename between two names of one inode does nothing. */
	if (are_twins(trie_value(trie_find(names, from)), trie_value(trie_find(names, to))))
		return true;
	if (!exchange)
		remove_name(names, to);
	if (!trie_find(names, from) && !trie_find(names, to))
		return true;

	struct trie_node *source = trie_reach(names, from);
	struct trie_node *target = trie_reach(names, to);

	if (!source || !target)
		return false;
	trie_swap(source, target);
	prune(names, target);
	prune(names, source);
	return true;
}

void twins_follow(struct twins *twins, const struct change *change)
{
	bool followed = true;

	if (change->kind != CHANGE_LINK && !twins->any)
		return;
	pthread_mutex_lock(&twins->lock);
	if (change->kind == CHANGE_LINK)
		followed = join(&twins->names, change->path + 1, change->to + 1);
	else if (change->kind == CHANGE_REMOVE || change->kind == CHANGE_CREATE)
		remove_name(&twins->names, change->path + 1);
	else if (change->kind == CHANGE_RENAME || change->kind == CHANGE_EXCHANGE)
		followed = move(&twins->names, change->path + 1, change->to + 1,
				change->kind == CHANGE_EXCHANGE);
	twins->any = twins->names.count > 0;
	if (!followed)
		twins->overflowed = true;
	pthread_mutex_unlock(&twins->lock);
}

int twins_of(struct twins *twins, const char *path, struct bytes *paths)
{
	int result = twins->overflowed ? -EMLINK : 0;

	if (!twins->any)
		return result;
	pthread_mutex_lock(&twins->lock);

	const struct twin *first = trie_value(trie_find(&twins->names, path + 1));

	for (const struct twin *twin = first ? first->next : NULL; twin && twin != first;
	     twin = twin->next) {
		auto_free char *other = trie_path(twin->node, "/");

		if (!other || bytes_add(paths, other, strlen(other) + 1) < 0)
			result = -ENOMEM;
	}
	pthread_mutex_unlock(&twins->lock);
	return result;
}
