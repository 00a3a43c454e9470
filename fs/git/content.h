/* Judging the bytes of config, index and pointer files, however they get there. */
#pragma once

#include "fs/git/trial.h"

/* Whether the role is one whose files are judged here. */
bool git_content_matters(enum git_role role);

/* An open, truncation or write of the file that stands at the change's path. */
int git_content_judge_in_place(const struct git_trial *trial, const struct change *change,
			       enum git_role role);

/* The file that a rename brings to scene->to. The checked bytes go into the ruling. */
int git_content_judge_replacement(const struct git_trial *trial, const struct git_scene *scene,
				  enum git_role role);

/* A file that gains the role while it keeps its inode, as when its directory moves. */
int git_content_judge_whole(const struct git_trial *trial, const struct git_scene *scene,
			    const char *path, enum git_role role);

/* A config file that is removed or moved away. */
int git_content_judge_leaving(const struct git_trial *trial, const char *path);
