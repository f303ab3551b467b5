// Times how long work waits for a thread of libuv's pool. The whole process shares the pool, so a
// thread with a loop of its own queues empty work now and then, and no loop of the host is woken.
#pragma once

#include "hooks/clock.h"
#include "layout.h"

namespace loopscope::thread_pool {

// The counters get the figures until Leave. Nothing is queued before NoticeUse.
void Join(Counters& counters, const Clock& clock);
// libuv aborts if work is queued while the process exits, so all must have left by then.
void Leave(Counters& counters);

// The host has given the pool work, so ours will not be what starts it.
void NoticeUse();
bool IsInUse();

}  // namespace loopscope::thread_pool
