/* What a run holds, and the steps that build its sandbox. run.c has their order. */
#pragma once

#include <string.h>

#include "mount-helper/agent/agent.h"
#include "mount-helper/launcher/network.h"
#include "mount-helper/launcher/run.h"
#include "mount-helper/sandbox/bubblewrap.h"
#include "mount-helper/sandbox/cgroup.h"
#include "mount-helper/sandbox/leftovers.h"
#include "mount-helper/sandbox/rootfs.h"
#include "mount-helper/sandbox/stdio/streams.h"

/* The children of rootfs.h. */
enum helper {
	HELPER_STORE,
	HELPER_KEEP,
	HELPER_BIND,
	HELPER_BUILD,
	HELPER_COUNT,
};

struct run {
	enum lease_kind kind;
	const struct locations *locations;
	const struct options *options;
	struct job_outcome *outcome;
	struct background *background; /* of a session's launcher */
	struct problem *problem;

	struct system_paths system;
	struct rules_extras extras;
	struct rules *rules;
	int64_t loaded_at;
	struct trusted_paths trusted;
	struct mount_plan plan;
	bool network;

	char *program;
	struct bubblewrap bubblewrap;
	pid_t helpers[HELPER_COUNT];
	struct held_lease lease;
	struct cache_store store;
	int caches_lock;
	struct list cache_notes; /* why a cache is left out */
	struct rootfs_binds binds;
	struct sandbox sandbox;
	struct cgroup cgroup;
	pid_t root;  /* process 1, or in a session the run's subreaper */
	int root_fd; /* the socket to it */

	struct agent agent;
	size_t argument_count;
	int words, signals;
	struct list secrets; /* the names of the variables that were dropped as such */
	struct leftovers leftovers;
	struct event_base *loop;
	struct streams streams;
	struct network relay;
};

static inline int failed_to(const struct run *run, int error, const char *act)
{
	if (error >= 0)
		return 0;
	return problem_set(run->problem, error, "cannot %s: %s", act, strerror(-error));
}

/* Each fails with -errno and sets the problem. What it has made so far is in the run. */
int setup_start_early(struct run *run);
int setup_load_rules(struct run *run);
int setup_start_bubblewrap(struct run *run);
int setup_send_filter(struct run *run);
int setup_plan_mounts(struct run *run);
int setup_open_home(struct run *run);
int setup_open_lease(struct run *run);
int setup_prepare_caches(struct run *run);
int setup_bind_view(struct run *run);
int setup_build_root(struct run *run);
int setup_fork_subreaper(struct run *run);
int setup_attach(struct run *run);
int setup_await_caches(struct run *run);
int setup_reap_helpers(struct run *run);
