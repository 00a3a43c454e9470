/* Judging the changes that give or take a name. */
#pragma once

#include "fs/git/trial.h"

int git_judge_create(const struct git_trial *trial, const struct change *change);
int git_judge_remove(const struct git_trial *trial, const struct change *change);
int git_judge_rename(const struct git_trial *trial, const struct change *change);
int git_judge_exchange(const struct git_trial *trial, const struct change *change);
int git_judge_link(const struct git_trial *trial, const struct change *change);
