#include "fs/fuse/call.h"

/* A call that waits for an answer, with copies of what lay in the request's buffer. */
struct parked_call {
	struct call call;
	char *name;
	char *text;
	void *data;
	struct client_question question;
	uint64_t key;
	bool fallback_allows;
	pthread_mutex_t handover; /* held until the parking thread has let go of the request */
};

static void parked_free(struct parked_call *parked)
{
	free(parked->name);
	free(parked->text);
	free(parked->data);
	free(parked);
}

static struct parked_call *parked_new(const struct call *call, struct decision decision,
				      uint64_t key)
{
	struct parked_call *parked = malloc(sizeof(*parked));

	if (!parked)
		return NULL;
	*parked = (struct parked_call){
		.call = *call,
		.name = call->name ? strdup(call->name) : NULL,
		.text = call->text ? strdup(call->text) : NULL,
		.data = call->data ? malloc(call->size + 1) : NULL,
		.question.context = parked,
		.key = key,
		.fallback_allows = decision.fallback_allows,
		.handover = PTHREAD_MUTEX_INITIALIZER,
	};
	if (!parked->name != !call->name || !parked->text != !call->text ||
	    !parked->data != !call->data) {
		parked_free(parked);
		return NULL;
	}
	parked->call.name = parked->name;
	parked->call.text = parked->text;
	if (parked->data && call->data)
		parked->call.data = memcpy(parked->data, call->data, call->size);
	return parked;
}

static int take_answer(struct requester *requester, const struct parked_call *parked,
		       enum answer answer)
{
	bool allowed = answer == ANSWER_YES || (answer == ANSWER_NONE && parked->fallback_allows);

	if (answer == ANSWER_INTERRUPTED)
		return -EINTR;
	return answers_add(&requester->answers, parked->key, allowed) ? 0 : -EACCES;
}

static void finish(struct call *call, int result)
{
	requester_release(&call->requester);
	/* The kernel takes ENOSYS to mean that the operation never works, and stops sending it. */
	if (result < 0 && result != GATE_PARKED)
		fuse_reply_err(call->req, result == -ENOSYS ? EOPNOTSUPP : -result);
}

static void resume(void *context, enum answer answer)
{
	struct parked_call *parked = context;
	struct call *call = &parked->call;

	pthread_mutex_lock(&parked->handover);
	pthread_mutex_unlock(&parked->handover);
	fuse_req_interrupt_func(call->req, NULL, NULL);
	requester_end_question(&call->requester, &parked->question);

	int result = take_answer(&call->requester, parked, answer);

	finish(call, result < 0 ? result : call->serve(call));
	parked_free(parked);
}

static void interrupt(fuse_req_t req, void *context)
{
	const struct fence *fence = fuse_req_userdata(req);

	ask_interrupt(fence->ask, context);
}

static int ask(struct requester *requester, const struct question *question,
	       const struct audit_event *event, uint64_t key)
{
	struct call *call = (struct call *)requester;

	/* Before the copy, which takes the client over if the call is parked. */
	requester_client(requester);

	struct parked_call *parked = parked_new(call, event->decision, key);
	enum answer answer = ANSWER_NONE;

	if (!parked)
		return -ENOMEM;
	pthread_mutex_lock(&parked->handover);

	bool waits = ask_put(call->fence->ask, question, resume, parked, &answer);

	if (waits) {
		requester_log(requester, *event);
		requester_begin_question(requester, &parked->question);
		requester->client = NULL;
		/* It is called at once if the signal has come already. */
		fuse_req_interrupt_func(call->req, interrupt, parked);
	}
	pthread_mutex_unlock(&parked->handover);
	if (waits)
		return GATE_PARKED;

	int result = take_answer(requester, parked, answer);

	parked_free(parked);
	return result;
}

void call_begin(struct call *call, fuse_req_t req, fuse_ino_t id, const struct fuse_file_info *file)
{
	struct fence *fence = fuse_req_userdata(req);
	const struct fuse_ctx *context = fuse_req_ctx(req);

	call->requester.clients = fence->clients;
	call->requester.caller = (struct caller){ context->pid, context->uid, context->gid };
	call->requester.ask = ask;
	call->fence = fence;
	call->view = &fence->view;
	call->req = req;
	call->node = tree_node_of(fence->view.tree, id);
	if (file)
		call->file = *file;
}

void call_serve(struct call *call, fuse_req_t req, fuse_ino_t id, const struct fuse_file_info *file)
{
	call_begin(call, req, id, file);
	finish(call, call->serve(call));
}

int call_change(struct call *call, struct operation operation)
{
	operation.node = call->node;
	operation.context = call;
	if (call->to_dir) {
		operation.to_dir = tree_node_of(call->view->tree, call->to_dir);
		operation.to_name = call->text;
	}
	return gate_change(call->fence->gate, &call->requester, &operation);
}

const struct rule *call_forbidden_mode(mode_t mode)
{
	static const struct rule device = { "built-in", "device nodes are never made", "" };
	static const struct rule set_id = { "built-in", "setuid and setgid files are never made",
					    "" };

	if (S_ISCHR(mode) || S_ISBLK(mode))
		return &device;
	return !S_ISDIR(mode) && (mode & (S_ISUID | S_ISGID)) ? &set_id : NULL;
}

struct creator call_creator(const struct call *call)
{
	struct creator creator = CREATOR_SELF;

	creator.umask = fuse_req_ctx(call->req)->umask & ACCESSPERMS;
	if (call->fence->shared && geteuid() == 0)
		creator.owner =
			(struct owner){ call->requester.caller.uid, call->requester.caller.gid };
	return creator;
}

struct fuse_entry_param call_entry_param(const struct call *call, const struct entry_reply *entry)
{
	struct fuse_entry_param param = {
		.ino = entry->node ? tree_id_of(call->view->tree, entry->node) : 0,
		.attr = entry->attributes,
		.attr_timeout = entry->attribute_timeout,
		.entry_timeout = entry->entry_timeout,
	};

	param.attr.st_ino = view_inode_number(call->view, &entry->attributes);
	return param;
}

void call_drop_entry(const struct call *call, const struct entry_reply *entry)
{
	if (entry->node)
		tree_forget(call->view->tree, entry->node, 1);
}

int call_reply_entry(const struct call *call, const struct entry_reply *entry)
{
	const struct fuse_entry_param param = call_entry_param(call, entry);

	if (fuse_reply_entry(call->req, &param) < 0)
		call_drop_entry(call, entry);
	return 0;
}

int call_reply_done(const struct call *call, int result)
{
	if (result < 0)
		return result;
	fuse_reply_err(call->req, 0);
	return 0;
}
