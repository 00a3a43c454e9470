#include "fs/git/repository.h"

#include <errno.h>
#include <string.h>

#include "fs/git/names.h"
#include "fs/resolve.h"
#include "policy/base/path.h"
#include "policy/base/scope.h"

bool git_finds_nothing(int error)
{
	return error == -ENOENT || error == -ENOTDIR || error == -EISDIR || error == -ELOOP ||
	       error == -ENXIO || error == -EXDEV || error == -ENAMETOOLONG;
}

int git_follow_text(const struct git_files *files, const char *dir, const char *text, char **ret)
{
	auto_free char *path = text[0] == '/' ? strdup(text) : path_join(dir, text);
	int result = path ? resolve_real_path(files->backing, path, ret) : -ENOMEM;

	return git_finds_nothing(result) ? -ENOENT : result;
}

int git_follow_file(const struct git_files *files, const char *dir, const char *name,
		    const char *prefix, char **ret)
{
	auto_free char *path = NULL;
	auto_free char *text = NULL;
	size_t size = 0;
	int result = git_follow_text(files, dir, name, &path);

	if (result == 0)
		result = files->reader.read(files->reader.context, path, GIT_POINTER_MAX, &text,
					    &size);
	if (result < 0)
		return git_finds_nothing(result) ? -ENOENT : result;
	while (size > 0 && (text[size - 1] == '\n' || text[size - 1] == '\r'))
		text[--size] = '\0';
	if (size <= strlen(prefix) || strncmp(text, prefix, strlen(prefix)) != 0)
		return -ENOENT;
	return git_follow_text(files, dir, text + strlen(prefix), ret);
}

size_t git_worktree_owner_length(const char *git_dir)
{
	const char *slash = memrchr(git_dir, '/', (size_t)(path_name(git_dir) - git_dir) - 1);

	return slash && git_name_of(slash + 1) == GIT_NAME_WORKTREES ? (size_t)(slash - git_dir)
								     : 0;
}

int git_repository_at(const struct git_files *files, const char *git_dir,
		      struct git_repository *ret)
{
	const size_t owner = git_worktree_owner_length(git_dir);
	auto_free char *common_dir = NULL;
	int result = git_follow_file(files, git_dir, "commondir", "", &common_dir);

	if (result < 0 && result != -ENOENT)
		return result;
	/* `git worktree add` writes commondir last, and it can then say nothing else. */
	if (result == -ENOENT)
		common_dir = owner ? strndup(git_dir, owner) : strdup(git_dir);
	ret->git_dir = strdup(git_dir);
	ret->common_dir = take_ptr(&common_dir);
	return ret->git_dir && ret->common_dir ? 0 : -ENOMEM;
}

int git_repository_of_checkout(const struct git_files *files, const char *dir,
			       struct git_repository *ret)
{
	auto_free char *dot_git = NULL;
	auto_free char *git_dir = NULL;
	struct stat st = { 0 };
	int result = git_follow_text(files, dir, ".git", &dot_git);

	if (result == 0)
		result = backing_stat(files->backing, dot_git, &st);
	if (result == 0 && !S_ISDIR(st.st_mode))
		result = git_follow_file(files, dir, ".git", "gitdir: ", &git_dir);
	if (result < 0)
		return git_finds_nothing(result) ? -ENOENT : result;
	return git_repository_at(files, git_dir ? git_dir : dot_git, ret);
}

void git_repository_clear(struct git_repository *repository)
{
	free(take_ptr(&repository->git_dir));
	free(take_ptr(&repository->common_dir));
}
