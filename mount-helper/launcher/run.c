#include "mount-helper/launcher/run.h"

#include <string.h>
#include <sys/stat.h>

#include "mount-helper/launcher/review.h"
#include "mount-helper/launcher/setup.h"
#include "mount-helper/sandbox/environment.h"
#include "mount-helper/sandbox/filter.h"
#include "mount-helper/sandbox/git_settings.h"
#include "mount-helper/sandbox/hints.h"
#include "mount-helper/sandbox/home.h"
#include "mount-helper/sandbox/init/protocol.h"
#include "mount-helper/util/say.h"
#include "policy/match/network.h"
#include "policy/util/fd.h"
#include "policy/util/problem.h"
#include "policy/util/scope.h"

typedef int run_step(struct run *run);

static void copy_settings(struct run *run, struct words *environment)
{
	auto_list struct list warnings = { 0 };
	const struct settings_copy copy = { &run->trusted, &run->plan,
					    run->sandbox.fds[SANDBOX_HOME], &run->secrets,
					    &warnings };

	/* Where the real home is exposed, the tools read the user's own files; not an agent's. */
	if (!run->locations->home ||
	    (strcmp(run->plan.private_home, run->locations->home) != 0 && !run->agent.profile))
		return;
	settings_install(&copy);
	git_settings_install(&copy, environment);
	for (size_t i = 0; !run->options->quiet && i < warnings.count; i++)
		say("%s", warnings.items[i]);
}

/* It comes before the root, since a file that it replaces would take a mount on it away. */
static int prepare_command(struct run *run)
{
	struct words words = { 0 };

	run->plan.is_relayed = !run->network && network_has_rules(run->trusted.policy);
	words_add(&words, run->locations->start_dir);
	run->argument_count = agent_add_command(&run->agent, run->options->operands, &words);
	/* Even where the real home is exposed, an agent has its hooks and its login in this one. */
	if (run->agent.profile)
		run->plan.home = run->plan.private_home;
	agent_add_variables(&run->agent, run->options->env, &words);
	environment_write(&run->trusted, &run->plan, run->options->env, &words, &run->secrets);
	copy_settings(run, &words);
	run->words = words_finish(&words);
	return failed_to(run, run->words, "pass on the command");
}

static int note_entries(struct run *run)
{
	run->leftovers = (struct leftovers){ .plan = &run->plan, .sandbox = &run->sandbox };
	return failed_to(run, leftovers_prepare(&run->leftovers, run->locations->workspace),
			 "list the private home");
}

/* A checkout's files are released in its own turn, and the model is not told that they are held. */
static void approve_held(void *lease)
{
	review_approve(lease, true);
}

static int start_agent(struct run *run)
{
	const struct hooks_plan hooks = { .lease_fd = run->lease.socket_fd,
					  .loop = run->loop,
					  .prepare = approve_held,
					  .context = &run->lease };

	return agent_start(&run->agent, hooks, run->problem);
}

static void note_inheritance(struct start_settings *settings)
{
	struct sigaction action;

	settings->umask = umask(0);
	umask(settings->umask);
	settings->priority = getpriority(PRIO_PROCESS, 0);
	for (unsigned resource = 0; resource < RLIMIT_NLIMITS; resource++)
		(void)getrlimit(resource, &settings->limits[resource]);
	sigemptyset(&settings->ignored);
	for (int number = 1; number < SIGRTMIN; number++)
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&settings->ignored, number);
}

/* Until here a signal simply ends the launcher, which leaves nothing behind. */
static int start_command(struct run *run)
{
	struct start_settings settings = { .argument_count = run->argument_count };
	struct streams *streams = &run->streams;

	note_inheritance(&settings);
	settings.saves_files = run->plan.has_writable_file;
	settings.architecture = filter_architecture();
	run->signals = job_take_signals();
	if (run->signals < 0)
		return failed_to(run, run->signals, "prepare the run");

	int result = streams_open(streams, run->sandbox.fds[SANDBOX_DEV], run->loop, run->problem);

	if (result < 0)
		return result;

	const struct message start = {
		INIT_START,
		0,
		&settings,
		sizeof(settings),
		START_FD_COUNT,
		.fds = { streams->inner[0], streams->inner[1], streams->inner[2], run->words,
			 streams->terminal ? terminal_inner(streams->terminal) : -1 },
	};

	result = message_send(run->root_fd, &start, 0);
	streams_hand_over(streams);
	return failed_to(run, result, "start the command");
}

static int await_command(struct run *run)
{
	const struct job_plan job = { run->root_fd,
				      run->signals,
				      run->loop,
				      &run->lease,
				      run->streams.terminal,
				      run->options->operands[0],
				      run->locations->start_dir };
	int result = job_await(&job, run->outcome, run->problem);

	if (result == -EPIPE && run->bubblewrap.pid > 0)
		(void)bubblewrap_blame(&run->bubblewrap, run->problem);
	return result;
}

static void on_init_ended(int fd, short what, void *context)
{
	(void)fd;
	(void)what;
	*(bool *)context = true;
}

static int keep_session(struct run *run)
{
	bool init_ended = false;
	struct event *watch = loop_watch(run->loop, run->root_fd, on_init_ended, &init_ended);
	int result = watch ? background_divert(run->background, run->locations, run->problem)
			   : no_memory(run->problem);

	if (result == 0)
		background_release(run->background);
	while (result == 0 && !init_ended && !run->lease.is_over)
		result = event_base_loop(run->loop, EVLOOP_ONCE);
	loop_unwatch(watch);
	return result;
}

/* The last output may wait for a slow reader, and a signal must be able to end that wait. */
static int finish_streams(struct run *run, struct problem *problem)
{
	auto_message struct message drain = { INIT_DRAIN, .fd_count = STREAMS_OUTPUT_COUNT,
					      .fds = { -1, -1, -1, -1 } };

	if (run->streams.terminal)
		terminal_release(run->streams.terminal);

	struct grace_period period = job_release_signals(run->signals, run->outcome);
	int result = streams_finish(&run->streams, drain.fds, problem);

	job_end_grace_period(period);
	if (run->kind == LEASE_JOIN)
		(void)message_send(run->root_fd, &drain, 0);
	return result;
}

/* The lines that follow the supervisor's. */
static void finish_summary(const struct run *run)
{
	const struct evidence evidence = {
		.locations = run->locations,
		.policy = run->trusted.policy,
		.plan = &run->plan,
		.sandbox = &run->sandbox,
		.command = run->options->operands,
		.outputs = run->streams.outputs,
		.secrets = &run->secrets,
		.lacked_network =
			run->outcome->connection_failed && !run->network && !run->plan.is_relayed,
	};

	leftovers_tell(&run->leftovers);
	for (size_t i = 0; run->outcome->failed && i < run->cache_notes.count; i++)
		say("%s", run->cache_notes.items[i]);
	cgroup_tell(&run->cgroup);
	if (run->outcome->failed && run->lease.failure_hints)
		(void)fputs(run->lease.failure_hints, stderr);
	if (run->outcome->failed)
		hints_tell(&evidence);
}

/* The first failure is the one to tell, except that the supervisor knows best why it ended a run.
 */
static int wind_up(struct run *run, int result)
{
	const bool started = run->streams.is_open;
	struct problem later;

	if (result < 0 && !started)
		bubblewrap_abort(&run->bubblewrap);
	else if (result < 0 || !started)
		bubblewrap_stop(&run->bubblewrap);

	agent_stop(&run->agent);

	/* This comes before the wait for a slow reader, in which a signal may end the launcher. */
	int error =
		started || run->kind == LEASE_SESSION ? home_rotate(run->locations->state_dir) : 0;

	if (result >= 0)
		result = failed_to(run, error, "rename the private home's folder");
	error = started ? finish_streams(run, &later) : 0;
	if (error < 0 && result == 0)
		result = problem_set(run->problem, error, "%s", later.text);
	network_stop(&run->relay);
	lease_finish(&run->lease);
	if (run->lease.error < 0 ? started || result == 0 : run->lease.is_over && result == -EPIPE)
		result = problem_set(run->problem, -ENOTCONN, "%s", run->lease.why.text);
	bubblewrap_stop(&run->bubblewrap);
	agent_tell(&run->agent, run->options->quiet);
	if (started && !run->options->quiet)
		finish_summary(run);
	return result;
}

static void run_clear(struct run *run)
{
	const int fds[] = { run->binds.view, run->binds.store, run->caches_lock, run->words,
			    run->signals };

	for (size_t i = 0; i < LENGTH(fds); i++)
		fd_close_scope(&fds[i]);
	(void)setup_reap_helpers(run);
	loop_free(run->loop);
	list_clear(&run->secrets);
	list_clear(&run->cache_notes);
	free(run->lease.failure_hints);
	cache_store_close(&run->store);
	leftovers_clear(&run->leftovers);
	sandbox_close(&run->sandbox);
	cgroup_remove(&run->cgroup);
	mount_plan_clear(&run->plan);
	rules_free(run->rules);
	system_paths_clear(&run->system);
	free(run->program);
}

static int take_steps(struct run *run, run_step *const *steps)
{
	int result = 0;

	run->trusted.locations = run->locations;
	run->sandbox = NO_SANDBOX;
	run->agent = (struct agent){ run->options->profile, run->locations, &run->plan,
				     .sandbox = &run->sandbox };
	run->store = NO_CACHE_STORE;
	run->binds = (struct rootfs_binds){ -1, -1 };
	run->caches_lock = run->root_fd = run->words = run->signals = -1;
	while (result >= 0 && *steps)
		result = (*steps++)(run);
	result = wind_up(run, result);
	run_clear(run);
	return result;
}

int run_command(const struct locations *locations, const struct options *options,
		struct job_outcome *outcome, struct problem *problem)
{
	static run_step *const alone[] = {
		setup_start_early, setup_load_rules,     setup_start_bubblewrap,
		setup_send_filter, setup_plan_mounts,    setup_open_home,
		setup_open_lease,  setup_prepare_caches, setup_bind_view,
		prepare_command,   setup_build_root,     setup_attach,
		note_entries,      setup_await_caches,   start_agent,
		start_command,     await_command,        NULL,
	};
	static run_step *const in_session[] = {
		setup_load_rules, setup_plan_mounts,    setup_open_home,
		setup_open_lease, setup_prepare_caches, setup_bind_view,
		prepare_command,  setup_fork_subreaper, setup_attach,
		note_entries,     setup_await_caches,   start_agent,
		start_command,    await_command,        NULL,
	};
	struct run run = { options->session ? LEASE_JOIN : LEASE_RUN, locations, options, outcome,
			   .problem = problem };

	return take_steps(&run, options->session ? in_session : alone);
}

int run_session(const struct locations *locations, const struct options *options,
		struct background *background, struct problem *problem)
{
	static run_step *const steps[] = {
		setup_start_early,      setup_load_rules,
		setup_start_bubblewrap, setup_send_filter,
		setup_plan_mounts,      setup_open_home,
		setup_open_lease,       setup_prepare_caches,
		setup_bind_view,        setup_build_root,
		setup_attach,           setup_reap_helpers,
		keep_session,           NULL,
	};
	struct run run = {
		LEASE_SESSION, locations, options, NULL, background, .problem = problem
	};

	return take_steps(&run, steps);
}
