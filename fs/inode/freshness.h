/* What the kernel has cached of each node, and the inotify watches that keep that right. */
#pragma once

#include "fs/inode/tree.h"

/* How long the kernel may keep what no watch covers. */
#define UNWATCHED_MS 500

/* Starts watching new directory nodes. The descriptor is negative if there is no inotify. */
void tree_start_watching(struct node_tree *tree);
int tree_inotify_fd(const struct node_tree *tree);

/* The directories that a report concerns. It counts as one of their `events`. */
int tree_take_event(struct node_tree *tree, int watch, struct node_list *ret);

/* Counts one of `events` for a change that no watch reports. */
void tree_count_event(struct node_tree *tree, struct node *dir);

/* For a sync or after lost reports: counts an event on every node. */
void tree_count_sync(struct node_tree *tree);

/* Has the next sync drop the listing or link text that the kernel is about to be given. */
void tree_note_content(struct node_tree *tree, struct node *node);

/* For a sync: the nodes that no watch keeps right, and those of tree_note_content(). */
int tree_take_unwatched(struct node_tree *tree, struct node_list *ret,
			struct node_list *ret_contents);

/* Whether an anchored directory was ever replaced. The kernel may hold names of the old one. */
bool tree_lost_anchor(struct node_tree *tree);

/* For a directory that no longer exists, even if another has its name and number by now. */
void tree_lose_directory(struct node_tree *tree, struct node *dir);

struct watch_state {
	bool watched;
	uint32_t events;
};

struct watch_state tree_watch_state(struct node_tree *tree, const struct node *dir);

/* Counts a lookup in a directory. Returns the count, or 0 once that has reached 255. */
unsigned tree_count_lookup(struct node_tree *tree, struct node *dir);

enum attr_source {
	ATTR_FROM_STAT,   /* such replies may overtake each other, and the kernel may drop one */
	ATTR_FROM_CHANGE, /* the kernel held the inode meanwhile, so it has exactly these */
};

/* Notes the attributes that a reply is about to carry. */
void tree_note_attributes(struct node_tree *tree, struct node *node, const struct stat *st,
			  enum attr_source source);

/* Notes a write(2) that has stored something. The kernel then drops the size and the times. */
void tree_note_write(struct node_tree *tree, struct node *node);

/* Whether the kernel was told all about the regular file at this name, and still believes it. */
bool tree_is_cached(struct node_tree *tree, const struct node *dir, const char *name,
		    struct inode_id inode);

/* Whether `st` is just what this mount's own last change left, and told the kernel. */
bool tree_is_own_state(struct node_tree *tree, const struct node *node, const struct stat *st);

/*
 * Whether the kernel's attributes have yet to be dropped for this state; the caller then does it.
 * Once is enough, and again does harm: the kernel discards a GETATTR reply that a drop overtakes,
 * and reads on with the old size. The caller holds view->dropping.
 */
bool tree_claim_drop(struct node_tree *tree, struct node *node, const struct stat *st);

struct freshness {
	bool attributes;
	bool content;
	bool replaceable; /* nobody else is using the content, and it has come to rest */
};

/* For the holder of an open file: whether no other has been open on the node beside it. */
bool tree_is_open_once(struct node_tree *tree, const struct node *node);

/* At an open: what of the kernel's cache still matches `st`. The caller drops the rest. */
struct freshness tree_revalidate(struct node_tree *tree, struct node *node, const struct stat *st);
