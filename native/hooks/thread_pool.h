// Times how long work waits for a thread of libuv's pool. The whole process shares the pool, so a
// thread with a loop of its own queues empty work now and then, and no loop of the host is woken.
// It rests while no loop has a request out, and work would then not have had to wait.
#pragma once

#include "hooks/clock.h"
#include "layout.h"

namespace loopscope::thread_pool {

// The counters get the figures until Leave. Nothing is queued before NoticeUse.
void Join(Counters& counters, const Clock& clock, const uv_loop_t* loop);
// libuv aborts if work is queued while the process exits, so all must have left by then.
void Leave(Counters& counters);

// The host has given the pool work, so ours will not be what starts it.
void NoticeUse();
bool IsInUse();
// The calling loop has requests out, which it may have made at any time in the last `age` ms.
void NoticeWork(double age);
// The calling loop is not idle.
void NoticeTurn();
// Brings the figures up to date during a rest. Any thread.
void CountRest();

}  // namespace loopscope::thread_pool
