#include "mount-helper/sandbox/mount_plan.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "policy/build/tools.h"
#include "policy/match/cursor.h"
#include "policy/match/policy.h"
#include "policy/util/path.h"
#include "policy/util/problem.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

/* Thread pools and allocators read the number of processors and nodes here. */
#define TOPOLOGY "/sys/devices/system"

/* The workspace, the home and a link and a spare, /proc, /dev, the topology, two scratch folders.
 */
#define FIXED_ENTRIES 9

struct planner {
	const struct locations *locations;
	struct policy *policy;
	const struct system_paths *system;
	const char *command;
	const struct tool_place *places;
	size_t place_count;
	struct mount_plan plan;
	int error;
};

bool rules_let_change(struct policy *policy, const char *path)
{
	auto_cursor struct cursor *cursor = cursor_at(policy, path);

	return !cursor || cursor_decide(cursor, OP_MODIFY).verdict <= VERDICT_ASK;
}

static bool is_hidden(struct planner *planner, const char *path)
{
	auto_cursor struct cursor *cursor = cursor_at(planner->policy, path);

	if (!cursor)
		planner->error = -ENOMEM;
	return !cursor || (cursor_decide(cursor, OP_READ).verdict == VERDICT_HIDE &&
			   !cursor_crossable(cursor));
}

static bool is_kernels(const char *path)
{
	const char *shared = path_below(path, "/dev/shm");

	return path_below(path, "/proc") || path_below(path, "/sys") ||
	       (path_below(path, "/dev") && !(shared && *shared));
}

static bool is_system(const struct system_paths *system, const char *path)
{
	for (size_t i = 0; i < system->count; i++)
		if (strcmp(system->items[i], path) == 0)
			return true;
	return strcmp(path, "/usr") == 0;
}

/* A native bind shows all that it holds, and no rule reaches into it. */
static bool needs_fence(const struct planner *planner, const char *path)
{
	const struct locations *locations = planner->locations;
	const char *const own[] = { locations->config_root, locations->state_root,
				    locations->runtime_root };

	for (size_t i = 0; i < LENGTH(own); i++)
		if (own[i] && (path_below(own[i], path) || path_below(path, own[i])))
			return true;
	return path_below(path, locations->workspace) || strcmp(path, "/") == 0;
}

static struct mount_entry *add(struct planner *planner, enum mount_kind kind, const char *path)
{
	struct mount_entry *entry = &planner->plan.items[planner->plan.count];

	*entry = (struct mount_entry){ .kind = kind, .path = strdup(path), .is_directory = true };
	if (entry->path)
		planner->plan.count++;
	else
		planner->error = -ENOMEM;
	return entry;
}

static void add_link(struct planner *planner, const char *path)
{
	char *target = realpath(path, NULL);

	if (target)
		add(planner, MOUNT_LINK, path)->target = target;
	else if (errno == ENOMEM)
		planner->error = -ENOMEM;
}

/* A large program loads slowly through the view, so the one that is sure to run bypasses it. */
static void add_command(struct planner *planner, const char *folder)
{
	auto_free char *named = *planner->command == '/' ? strdup(planner->command)
							 : path_join(folder, planner->command);
	auto_free char *path = named ? realpath(named, NULL) : NULL;
	const char *name = path ? path_below(path, folder) : NULL;
	struct stat st;

	if (name && !strchr(name, '/') && lstat(path, &st) == 0 && S_ISREG(st.st_mode) &&
	    !programs_withhold(planner->policy, path, st.st_mode))
		add(planner, MOUNT_NATIVE, path)->is_directory = false;
}

static bool is_overlaid(const struct tool_place *place)
{
	return tool_rows[place->row].kind != TOOL_SETTINGS;
}

static bool lies_in_overlay(const struct planner *planner, const char *path)
{
	for (size_t i = 0; i < planner->place_count; i++)
		if (is_overlaid(&planner->places[i]) && path_below(path, planner->places[i].source))
			return true;
	return false;
}

static bool lies_behind_link(const struct mount_plan *plan, const char *path)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->items[i].kind == MOUNT_LINK && path_below(path, plan->items[i].path))
			return true;
	return false;
}

/* A tool writes beside its cache too, so the folder that its variable names must be private. */
static void add_overlay(struct planner *planner, const struct tool_place *place)
{
	const char *home = planner->locations->home, *usual = tool_usual(&tool_rows[place->row]);
	const bool is_linked = lies_behind_link(&planner->plan, place->path);
	const char *rest = place->root ? path_below(place->path, place->root) : NULL;

	add(planner, MOUNT_OVERLAY, is_linked ? place->source : place->path)->place = place;
	if (is_linked || !rest || !*rest || (home && path_below(place->root, home)))
		return;

	struct mount_entry *root = add(planner, MOUNT_PRIVATE, place->root);
	const char *end = strchr(usual, '\0');

	for (size_t depth = path_depth(rest); depth > 0; depth--)
		end = memrchr(usual, '/', (size_t)(end - usual));
	root->own = root->path ? strndup(usual, (size_t)(end - usual)) : NULL;
	if (!root->own)
		planner->error = -ENOMEM;
}

static void add_exposure(struct planner *planner, const struct exposure *exposure)
{
	const char *path = exposure->path;
	struct stat st;

	if (exposure->kind == EXPOSE_SYSTEM && lies_in_overlay(planner, path))
		return;
	if (is_kernels(path) || lstat(path, &st) < 0 || is_hidden(planner, path))
		return;
	if (S_ISLNK(st.st_mode)) {
		add_link(planner, path);
	} else if (S_ISDIR(st.st_mode) || S_ISREG(st.st_mode)) {
		bool is_standard =
			exposure->kind != EXPOSE_WRITE && is_system(planner->system, path);
		bool can_bind = exposure->kind == EXPOSE_SYSTEM && !needs_fence(planner, path);
		bool native = can_bind && (is_standard || !exposure->programs_only);
		struct mount_entry *entry =
			add(planner, native ? MOUNT_NATIVE : MOUNT_FENCED, path);

		entry->is_directory = S_ISDIR(st.st_mode);
		entry->is_system = is_standard;
		entry->is_writable_file = S_ISREG(st.st_mode) && exposure->kind == EXPOSE_WRITE;
		if (can_bind && !native && entry->is_directory && planner->command)
			add_command(planner, path);
	}
}

static bool can_be_home(const char *path)
{
	return path && strcmp(path, "/") != 0 && !is_kernels(path);
}

static void add_home(struct planner *planner)
{
	const char *real = planner->locations->home, *named = getenv("HOME");

	if (!can_be_home(real))
		return;
	add(planner, MOUNT_HOME, real);
	/* $PATH and the like spell the home as $HOME does. */
	if (named && named[0] == '/' && !strstr(named, "/.") && !path_below(named, real) &&
	    !path_below(real, named) && named[strlen(named) - 1] != '/')
		add_link(planner, named);
}

static void add_all(struct planner *planner, const struct exposure *exposures, size_t count)
{
	struct stat st;

	add(planner, MOUNT_PROC, "/proc");
	add(planner, MOUNT_DEV, "/dev");
	add(planner, MOUNT_FENCED, planner->locations->workspace);
	add(planner, MOUNT_SCRATCH, "/tmp");
	add(planner, MOUNT_SCRATCH, "/var/tmp");
	add_home(planner);
	for (size_t i = 0; i < count; i++)
		add_exposure(planner, &exposures[i]);
	for (size_t i = 0; i < planner->place_count; i++)
		if (is_overlaid(&planner->places[i]))
			add_overlay(planner, &planner->places[i]);
	if (stat(TOPOLOGY, &st) == 0)
		add(planner, MOUNT_NATIVE, TOPOLOGY);
}

static int compare_entries(const void *left, const void *right)
{
	const struct mount_entry *a = left, *b = right;
	int order = strcmp(a->path, b->path);

	if (order == 0)
		order = (int)a->kind - (int)b->kind;
	return order != 0 ? order : a->is_system - b->is_system;
}

/* Whether the entry above already shows what this one would. */
static bool is_covered(const struct mount_entry *entry, const struct mount_entry *above)
{
	if (!above)
		return false;
	if (strcmp(entry->path, above->path) == 0 || above->kind == MOUNT_LINK)
		return true;
	switch (entry->kind) {
	case MOUNT_FENCED:
		return above->kind == MOUNT_FENCED;
	case MOUNT_HOME:
	case MOUNT_PRIVATE:
	case MOUNT_SCRATCH:
		return above->kind == MOUNT_FENCED && !above->is_system;
	case MOUNT_NATIVE:
		/* The view's /sys is empty, so there is nothing to mount the topology on. */
		return above->kind == MOUNT_NATIVE || is_kernels(entry->path);
	case MOUNT_LINK:
		return above->kind == MOUNT_FENCED || above->kind == MOUNT_NATIVE;
	default:
		return false;
	}
}

static void entry_clear(struct mount_entry *entry)
{
	free(entry->path);
	free(entry->target);
	free(entry->bare);
	free(entry->own);
	free(entry->link);
}

static void keep_outermost(struct mount_plan *plan)
{
	size_t candidates = plan->count;

	qsort(plan->items, candidates, sizeof(*plan->items), compare_entries);
	plan->count = 0;
	for (size_t i = 0; i < candidates; i++) {
		struct mount_entry entry = plan->items[i];

		entry.parent = mount_plan_find(plan, entry.path);
		if (is_covered(&entry, entry.parent))
			entry_clear(&entry);
		else
			plan->items[plan->count++] = entry;
	}
}

static void settle_home(struct planner *planner)
{
	struct mount_plan *plan = &planner->plan;
	const char *real = planner->locations->home;
	const struct mount_entry *entry = can_be_home(real) ? mount_plan_find(plan, real) : NULL;
	const struct mount_entry *dev = mount_plan_find(plan, SANDBOX_SPARE_HOME);

	plan->home = entry ? real : SANDBOX_SPARE_HOME;
	plan->private_home = entry && entry->kind == MOUNT_HOME ? real : SANDBOX_SPARE_HOME;
	if (plan->private_home != real)
		add(planner, MOUNT_HOME, SANDBOX_SPARE_HOME)->parent = dev;
}

static char *own_path_in(const struct mount_entry *holder, const char *path)
{
	const char *below = path_below(path, holder->path);

	return holder->kind == MOUNT_HOME ? strdup(below) : path_join(holder->own, below);
}

static bool is_own(const struct mount_entry *entry)
{
	return entry && (entry->kind == MOUNT_HOME || entry->kind == MOUNT_PRIVATE);
}

static bool holds_mount(const struct mount_plan *plan, const struct mount_entry *entry)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->items[i].parent == entry)
			return true;
	return false;
}

/* No mount point can be removed, but a link to one can. */
static void put_behind_link(struct planner *planner, struct mount_entry *entry)
{
	char *path = text_format("%s.hedgefs", entry->path);

	entry->link = entry->own;
	entry->own = text_format("%s.hedgefs", entry->link);
	if (path) {
		free(entry->path);
		entry->path = path;
	}
	if (!path || !entry->own)
		planner->error = -ENOMEM;
}

/*
 * Where the tool would write without the overlay, so that what it has written before stays. One
 * upper layer may not hold another, and none may take the place of a link.
 */
static char *upper_layer(const struct mount_plan *plan, const struct mount_entry *entry)
{
	const struct mount_entry *holder = entry->parent;
	const char *usual = tool_usual(&tool_rows[entry->place->row]);
	bool is_nesting = false;

	for (size_t i = 0; i < plan->count; i++)
		is_nesting |=
			plan->items[i].kind == MOUNT_OVERLAY && plan->items[i].parent == entry;
	while (holder && holder->kind == MOUNT_OVERLAY)
		holder = holder->parent;
	if (!is_nesting && is_own(holder))
		return own_path_in(holder, entry->path);
	if (!is_nesting && strcmp(entry->path, entry->place->path) == 0 && !strchr(usual, '*'))
		return strdup(usual);
	return text_format(".hedgefs-caches/%016" PRIx64, text_hash(entry->path, 0));
}

static void settle_overlays(struct planner *planner)
{
	for (size_t i = 0; planner->error == 0 && i < planner->plan.count; i++) {
		struct mount_entry *entry = &planner->plan.items[i];

		if (entry->kind != MOUNT_OVERLAY)
			continue;
		entry->own = upper_layer(&planner->plan, entry);
		if (!entry->own)
			planner->error = -ENOMEM;
		else if (tool_rows[entry->place->row].is_removable && is_own(entry->parent) &&
			 !holds_mount(&planner->plan, entry))
			put_behind_link(planner, entry);
	}
}

/* The length of the start of `below` that tools must be able to write in, wherever the work is. */
static size_t shared_length(const struct mount_entry *parent, const char *below)
{
	static const char *const shared[] = { ".local/share", ".local/state", "go" };

	if (parent->kind == MOUNT_DEV)
		return path_below(below, "shm") ? strlen("shm") : strlen(below);
	if (parent->kind != MOUNT_HOME)
		return 0;
	for (size_t i = 0; i < LENGTH(shared); i++)
		if (path_below(below, shared[i]))
			return strlen(shared[i]);
	return *below == '.' ? strcspn(below, "/") : 0;
}

/* A file that is moved beside the workspace would seem to be on the host, and be nowhere. */
static void mark_bare(struct planner *planner, struct mount_entry *entry)
{
	const struct mount_entry *parent = entry->parent;

	if (!parent || parent->kind == MOUNT_FENCED || parent->kind == MOUNT_NATIVE)
		return;

	const char *below = path_below(entry->path, parent->path);
	const char *start = below + shared_length(parent, below);
	const char *end = *start ? strchr(start + 1, '/') : NULL;

	entry->bare = end ? strndup(entry->path, (size_t)(end - entry->path)) : NULL;
	if (end && !entry->bare)
		planner->error = -ENOMEM;
}

static void mark_way_to_workspace(struct planner *planner)
{
	struct mount_plan *plan = &planner->plan;

	for (size_t i = 0; i < plan->count; i++)
		if (path_below(planner->locations->workspace, plan->items[i].path))
			mark_bare(planner, &plan->items[i]);
}

/* A program that saves by rename first writes a file beside the one that is exposed. */
static void make_room_for_saving(struct planner *planner)
{
	struct mount_plan *plan = &planner->plan;
	auto_list struct list dirs = { 0 };

	mark_way_to_workspace(planner);
	for (size_t i = 0; i < plan->count; i++) {
		if (!plan->items[i].is_writable_file)
			continue;

		auto_free char *dir = path_parent(plan->items[i].path);
		bool is_bare = dir && dir[1] &&
			       (!mount_plan_find(plan, dir) || mount_plan_is_bare(plan, dir));

		plan->has_writable_file = true;
		if (!dir || (is_bare && list_add(&dirs, dir) < 0))
			planner->error = -ENOMEM;
	}
	for (size_t i = 0; i < plan->count; i++)
		free(take_ptr(&plan->items[i].bare));
	for (size_t i = 0; i < dirs.count; i++)
		add(planner, MOUNT_SCRATCH, dirs.items[i])->is_for_saving = true;
	if (dirs.count > 0)
		keep_outermost(plan);
}

/* What is written there would land in the private home or /tmp, and seem to have worked. */
static int refuse_if_missing(const struct mount_plan *plan, const struct exposure *exposure,
			     struct problem *problem)
{
	const struct mount_entry *entry = mount_plan_find(plan, exposure->path);
	struct stat st;

	if (exposure->kind != EXPOSE_WRITE || (entry && entry->kind == MOUNT_FENCED) ||
	    lstat(exposure->path, &st) == 0)
		return 0;
	return problem_set(
		problem, -errno,
		"%s cannot be made writable: %s; create it first (mkdir -p, or touch for "
		"a file), or remove its --rw or `write` line",
		exposure->path, strerror(errno));
}

int mount_plan_make(const struct locations *locations, struct policy *policy,
		    const struct system_paths *system, const char *command, struct mount_plan *ret,
		    struct problem *problem)
{
	struct planner planner = {
		.locations = locations, .policy = policy, .system = system, .command = command
	};
	const struct exposure *exposures;
	size_t count = policy_exposures(policy, &exposures);

	planner.place_count = policy_tool_places(policy, &planner.places);
	/* Each exposure may bring the command or a scratch folder along, and each cache its root.
	 */
	planner.plan.items = calloc(2 * (count + planner.place_count) + FIXED_ENTRIES,
				    sizeof(struct mount_entry));
	if (!planner.plan.items)
		return no_memory(problem);
	add_all(&planner, exposures, count);
	keep_outermost(&planner.plan);
	make_room_for_saving(&planner);
	settle_home(&planner);
	settle_overlays(&planner);
	mark_way_to_workspace(&planner);

	int result = planner.error < 0 ? no_memory(problem) : 0;

	for (size_t i = 0; result == 0 && i < count; i++)
		result = refuse_if_missing(&planner.plan, &exposures[i], problem);
	if (result < 0)
		mount_plan_clear(&planner.plan);
	else
		*ret = planner.plan;
	return result;
}

void mount_plan_clear(struct mount_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		entry_clear(&plan->items[i]);
	free(plan->items);
	*plan = (struct mount_plan){ 0 };
}

const struct mount_entry *mount_plan_find(const struct mount_plan *plan, const char *path)
{
	for (size_t i = plan->count; i > 0; i--)
		if (path_below(path, plan->items[i - 1].path))
			return &plan->items[i - 1];
	return NULL;
}

bool mount_plan_has(const struct mount_plan *plan, enum mount_kind kind)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->items[i].kind == kind)
			return true;
	return false;
}

char *mount_plan_own_path(const struct mount_plan *plan, const char *path)
{
	const struct mount_entry *holder = mount_plan_find(plan, path);
	auto_free char *followed =
		holder && holder->kind == MOUNT_LINK
			? path_join(holder->target, path_below(path, holder->path))
			: NULL;

	if (followed)
		holder = mount_plan_find(plan, path = followed);
	return is_own(holder) ? own_path_in(holder, path) : NULL;
}

bool mount_plan_is_bare(const struct mount_plan *plan, const char *path)
{
	const struct mount_entry *holder = mount_plan_find(plan, path);

	for (size_t i = 0; i < plan->count; i++) {
		const struct mount_entry *entry = &plan->items[i];

		if (entry->bare && entry->parent == holder && path_below(path, entry->bare))
			return true;
	}
	return false;
}
