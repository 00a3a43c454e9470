#include "mount-helper/launcher/setup.h"

#include <sys/wait.h>

#include "mount-helper/launcher/host_mount.h"
#include "mount-helper/sandbox/caches.h"
#include "mount-helper/sandbox/filter.h"
#include "mount-helper/sandbox/home.h"
#include "mount-helper/sandbox/init/protocol.h"
#include "mount-helper/util/process.h"
#include "policy/util/deadline.h"
#include "policy/util/fd.h"
#include "policy/util/scope.h"

/* Namespaces take longest, so they are begun on a guess while the rules are read. */
int setup_start_early(struct run *run)
{
	struct problem ignored;

	run->network = run->options->net;
	if (bubblewrap_find(&run->trusted, &run->program, &ignored) == 0)
		(void)bubblewrap_start(run->program, run->network, &run->bubblewrap, &ignored);
	return 0;
}

/* The run that starts a session tells the notices itself. */
int setup_load_rules(struct run *run)
{
	struct options options = *run->options;

	options.quiet |= run->kind == LEASE_SESSION;
	system_paths_find(&run->system);
	run->extras.system = (struct strings){ run->system.items, run->system.count };
	run->loaded_at = monotonic_ns();

	int result = rules_open(run->locations, &options, &run->extras, &run->rules, run->problem);

	if (result == 0)
		run->trusted.policy = rules_policy(run->rules);
	return result;
}

static bool wants_network(const struct run *run)
{
	return policy_settings(run->trusted.policy)->network;
}

/* Starts over if the rules turn the network on, or trust a bubblewrap that is earlier in PATH. */
int setup_start_bubblewrap(struct run *run)
{
	auto_free char *guess = take_ptr(&run->program);
	int result = bubblewrap_find(&run->trusted, &run->program, run->problem);

	if (result < 0 || (guess && run->program && run->bubblewrap.pid > 0 &&
			   wants_network(run) == run->network && strcmp(guess, run->program) == 0))
		return result;
	bubblewrap_abort(&run->bubblewrap);
	return bubblewrap_start(run->program, wants_network(run), &run->bubblewrap, run->problem);
}

/* Process 1 loads it beside the steps to come, and once for all the runs of a session. */
int setup_send_filter(struct run *run)
{
	auto_fd int filter = filter_compile(wants_network(run));
	const struct message message = { INIT_FILTER, .fd_count = 1, .fds = { filter } };

	if (filter < 0)
		return failed_to(run, filter, "compile the seccomp filter");

	int result = message_send(run->bubblewrap.socket, &message, 0);

	if (result == -EPIPE || result == -ECONNRESET)
		return bubblewrap_await(&run->bubblewrap, run->problem);
	return failed_to(run, result, "pass on the seccomp filter");
}

int setup_plan_mounts(struct run *run)
{
	const char *command = run->kind == LEASE_RUN ? run->options->operands[0] : NULL;

	run->network = wants_network(run);
	return mount_plan_make(run->locations, run->trusted.policy, &run->system, command,
			       &run->plan, run->problem);
}

int setup_open_home(struct run *run)
{
	int result = locations_prepare(run->locations, run->problem);

	run->sandbox.home = run->plan.private_home;
	if (result == 0)
		result = run->sandbox.fds[SANDBOX_HOME] =
			home_open(run->locations->state_dir, run->problem);
	return result;
}

/* The first run of a workspace makes it. */
static int find_store(struct run *run)
{
	if (run->store.namespace >= 0)
		return 0;

	int result = lease_exchange_store(&run->lease, &run->store, run->problem);

	if (result < 0 || run->store.namespace >= 0)
		return result;
	result = bubblewrap_await(&run->bubblewrap, run->problem);
	if (result == 0)
		result = rootfs_make_store(run->bubblewrap.mount_namespace, &run->store,
					   &run->helpers[HELPER_STORE], run->problem);
	return result < 0 ? result : lease_exchange_store(&run->lease, &run->store, run->problem);
}

/* The view is on the host only until it is in a namespace of its own, which ends with its holder.
 */
static int mount_view(struct run *run)
{
	struct host_mount mount = { 0 };
	struct problem later;
	int result = host_mount_attach_temporary(&mount, run->locations, run->problem);
	const char *point = mount.mount_point;

	if (result >= 0)
		result = lease_serve(&run->lease, result, point, mount.device, run->problem);
	if (result == 0)
		result = find_store(run);

	auto_fd int kept = result < 0 ? result
				      : rootfs_keep_view(run->store.namespace, point,
							 &run->helpers[HELPER_KEEP], run->problem);

	/* What a FUSE mount says whose server has gone, or has failed the first request. */
	if (result == 0 && (kept == -ENOTCONN || kept == -ECONNABORTED || kept == -ECONNREFUSED))
		(void)problem_set(run->problem, kept,
				  "the supervisor could not start the view; it was killed, or is "
				  "short of memory or descriptors");
	result = host_mount_detach(&mount, false, kept < 0 ? &later : run->problem);
	if (kept < 0 || result < 0)
		return kept < 0 ? kept : result;
	return lease_share(&run->lease, take_fd(&kept), run->problem);
}

int setup_open_lease(struct run *run)
{
	run->lease.plan =
		(struct lease_plan){ run->kind,      run->locations, run->options, run->rules,
				     run->loaded_at, run->network,   &run->sandbox };

	int result = lease_open(&run->lease, run->problem);

	return result == OPENED_NEW_VIEW ? mount_view(run) : result;
}

int setup_prepare_caches(struct run *run)
{
	const struct caches caches = {
		run->trusted.policy,
		&run->plan,
		&run->store,
		run->locations->state_dir,
		run->sandbox.fds[SANDBOX_HOME],
		&run->cache_notes,
	};

	if (!mount_plan_has(&run->plan, MOUNT_OVERLAY))
		return 0;

	int result = find_store(run);

	return result < 0 ? result : (run->caches_lock = caches_prepare(&caches, run->problem));
}

/* A run in a session has no view to bind, but its caches must be brought up to date. */
int setup_bind_view(struct run *run)
{
	const struct rootfs_sources sources = { run->lease.view_namespace,
						run->caches_lock < 0 ? -1 : run->store.namespace,
						&run->plan };

	if (sources.view_namespace < 0 && sources.store_namespace < 0)
		return 0;
	return rootfs_bind(&sources, &run->binds, &run->helpers[HELPER_BIND], run->problem);
}

int setup_build_root(struct run *run)
{
	int result = bubblewrap_await(&run->bubblewrap, run->problem);
	const struct rootfs rootfs = { &run->plan, &run->binds, run->bubblewrap.mount_namespace,
				       &run->sandbox };

	if (result < 0)
		return result;
	run->root = run->bubblewrap.init;
	run->root_fd = run->sandbox.fds[SANDBOX_INIT] = fd_result(dup(run->bubblewrap.socket));
	result = failed_to(run, run->root_fd, "set up the sandbox");
	if (result == 0)
		result =
			cgroup_enter(&run->cgroup, CGROUP_HOST,
				     policy_settings(run->trusted.policy), run->root, run->problem);
	return result < 0 ? result
			  : rootfs_build(&rootfs, &run->helpers[HELPER_BUILD], run->problem);
}

/* The socket to the subreaper takes the place of that to process 1. */
int setup_fork_subreaper(struct run *run)
{
	auto_fd int init_fd = take_fd(&run->sandbox.fds[SANDBOX_INIT]);
	int ends[2] = { -1, -1 };
	int result = message_pair(ends);
	struct message message = { INIT_JOIN, .fd_count = 1, .fds = { ends[1] } };

	run->root_fd = run->sandbox.fds[SANDBOX_INIT] = ends[0];
	if (result == 0)
		result = message_send(init_fd, &message, 0);
	message_close(&message);
	if (result == 0)
		result = message_receive(run->root_fd, &message);
	run->root = message.sender;
	return failed_to(run, result, "start a process in the session");
}

int setup_attach(struct run *run)
{
	const struct attachment attachment = { run->root, run->binds.view, NULL, &run->relay };

	run->loop = loop_new();
	if (!run->loop)
		return failed_to(run, -errno, "wait for events");
	run->relay = (struct network){ &run->bubblewrap, &run->sandbox, run->loop,
				       run->lease.socket_fd, .is_open = run->network };

	int result = run->kind == LEASE_JOIN
			     ? 0
			     : network_update(&run->relay, run->trusted.policy, run->problem);

	return result < 0 ? result
			  : lease_attach(&run->lease, &attachment, run->loop, run->problem);
}

int setup_await_caches(struct run *run)
{
	if (run->caches_lock < 0)
		return 0;

	int status = process_reap(run->helpers[HELPER_BIND]);

	run->helpers[HELPER_BIND] = 0;
	return failed_to(run, status >= 0 && WIFEXITED(status) ? -WEXITSTATUS(status) : -ECHILD,
			 "bring the caches up to date");
}

int setup_reap_helpers(struct run *run)
{
	for (size_t i = 0; i < HELPER_COUNT; i++) {
		if (run->helpers[i] > 0)
			(void)process_reap(run->helpers[i]);
		run->helpers[i] = 0;
	}
	return 0;
}
