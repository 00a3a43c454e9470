/* The inside of the leases. Private to leases.c and sessions.c. */
#pragma once

#include "mount-helper/sandbox/namespaces.h"
#include "mount-helper/supervisor/leases.h"
#include "mount-helper/supervisor/records.h"
#include "mount-helper/supervisor/settler.h"
#include "mount-helper/supervisor/views.h"

struct lease {
	struct lease *next;
	struct leases *leases;
	int socket_fd;
	struct open_request request;
	pid_t launcher;
	struct view *view;
	struct lease_records records;
	struct settler settler;
	struct sandbox sandbox;
	int root_pidfd; /* process 1, or the subreaper of a run in a session */
	int prefetch_fd;
	struct client *client; /* once it is attached */
	bool is_joinable, is_dismissed;
};

struct leases {
	struct workspace_records records;
	struct views *views;
	pthread_mutex_t lock; /* over all below, and each lease's view and flags */
	pthread_cond_t ended;
	struct lease *first;
	struct cache_store store;
	const char *closed_because; /* or NULL */
};

/* Its thread then goes the same way as for a launcher that has left. Needs the lock. */
void lease_dismiss(struct lease *lease, int error, const char *reason);

/* Lets runs join the lease of a session, unless another has that name. */
int lease_name_session(struct lease *lease, struct problem *problem);

/* Gives a run the view and the descriptors of its session. Returns OPENED_SESSION. */
int lease_join_session(struct lease *lease, int rules_fd, struct problem *problem);
