/* Where .git files, commondir and core.worktree may lead. */
#pragma once

#include "fs/git/edit.h"
#include "fs/git/trial.h"

/* Judges `text` as the content of the .git file or commondir that the scene has at `path`. */
int git_pointer_judge(const struct git_trial *trial, const struct git_scene *scene,
		      const char *path, struct git_text text);

/*
 * Judges taking the .git file at `path` away. `git submodule update` would put it back, and run
 * whatever had meanwhile been written where the submodule's core.hooksPath leads.
 */
int git_pointer_judge_leaving(const struct git_trial *trial, const char *path);

/* Whether `value`, as core.worktree of `git_dir`, names a folder whose .git file leads back. */
bool git_pointer_returns(const struct git_trial *trial, const struct git_scene *scene,
			 const char *git_dir, const char *value);

/* Whether it names, through no link, a folder in the checkout that has `git_dir` as a module. */
bool git_pointer_stays_inside(const struct git_trial *trial, const struct git_scene *scene,
			      const char *git_dir, const char *value);

/* Whether worktrees/NAME belongs to a checkout that exists, but not in the view. */
bool git_pointer_is_foreign(const struct git_trial *trial, const char *entry);
