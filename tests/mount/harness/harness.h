/* Everything that a test on a real mount needs, cmocka included. */
#pragma once

#include "policy/base/scope.h"
#include "policy/base/text.h"
#include "tests/mount/harness/check.h"
#include "tests/mount/harness/fixture.h"
#include "tests/mount/harness/process.h"
#include "tests/mount/harness/tree.h"

#include "fs/fd.h"
