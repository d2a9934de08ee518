/*
 * What a thread was doing when a wall-clock profile looked at it. Each of such a profile's stacks
 * has one of these words on top, as a BINARY_STATE frame. The words are stored, so they stay.
 */
#pragma once

#define EVENT_WALL "wall"   /* weights are a thread's nanoseconds */
#define EVENT_ALLOC "alloc" /* weights are bytes */

#define STATE_RUNNING "running"
#define STATE_RUNNABLE "runnable" /* it waits for a CPU */
#define STATE_LOCK "lock"         /* a mutex, semaphore or condition, or java.util.concurrent's */
#define STATE_MONITOR "monitor"   /* to enter a Java `synchronized` */
#define STATE_IO "io"
#define STATE_SLEEP "sleep"
#define STATE_STOPPED "stopped" /* by a signal, a debugger or the freezer */
#define STATE_IDLE "idle"       /* it waits for work */
