/* What one frame's name tells of a wait. It is the knowledge of libraries behind model/waits.h. */
#pragma once

#include "model/profile.h"

enum {
    /* Whose code it is. With none of these it is the program's own. */
    MARK_SYSTEM = 1 << 0, /* the kernel, libc or the JVM itself */
    MARK_GLUE = 1 << 1,   /* a language's library, which waits for its caller */

    /* These hold for all that the frame calls. */
    MARK_IDLE = 1 << 2, /* it waits for work, and runs none */
    MARK_MAIN = 1 << 3, /* the main thread starts here */
    MARK_TASK = 1 << 4, /* a pool's thread has got work */
    MARK_POOL = 1 << 5, /* a library that has threads of its own */
    MARK_CUT = 1 << 6,  /* the callers are not known */
    MARK_JAVA = 1 << 7,
    MARKS_LASTING = MARK_IDLE | MARK_MAIN | MARK_TASK | MARK_POOL | MARK_CUT | MARK_JAVA,

    /* These hold up to the next frame of the program's own. */
    MARK_RESTS = 1 << 8,   /* it waits for work, and runs it too */
    MARK_EVENTS = 1 << 9,  /* epoll, or a Selector */
    MARK_POLL = 1 << 10,   /* poll or select, which blocking clients use as well */
    MARK_SLEEP = 1 << 11,  /* Thread.sleep, which is a futex to the kernel */
    MARK_SIGNAL = 1 << 12, /* a condition or a semaphore: for work or for a resource */
    MARK_MUTEX = 1 << 13,
    MARK_NEEDS = 1 << 14, /* a permit, a result or room in a queue: never for work */
    MARK_JOIN = 1 << 15,
    MARK_PARK = 1 << 16,
    MARK_NAP = 1 << 17, /* a timed park, which is a sleep unless a lock does it */
    MARK_CONCURRENT = 1 << 18,
    MARK_PAUSE = 1 << 19,     /* the JVM holds the thread for a collection or a safepoint */
    MARK_NOT_JVM = 1 << 20,   /* native code that a Java method called */
    MARK_SAYS_NEED = 1 << 21, /* by the words of an own frame, such as "borrow" */
    MARK_SAYS_WORK = 1 << 22, /* such as "queue" */
    MARK_SAYS_IDLE = 1 << 23, /* such as "idle" or "wait_for_work" */
    MARK_OBJECT_WAIT = 1 << 24,
    MARK_JVM_WAITS =
        1 << 25, /* a native method in which the JVM keeps a thread until it has work */
};

unsigned wait_marks_of(struct frame frame);
