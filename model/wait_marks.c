#include "model/wait_marks.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "model/frame.h"

#define JUC "java.util.concurrent."

struct rule {
    unsigned marks;
    const char *patterns; /* as for fnmatch(), with spaces between them */
};

/* These go by the function alone, because folded stacks have no binaries. */
static const struct rule function_rules[] = {
    {MARK_GLUE, "java.* javax.* jdk.internal.* sun.* *$$Lambda* scala.concurrent.* "
                "kotlin.concurrent.* com.google.common.util.concurrent.* "
                "std::* <std::* core::* <core::* <alloc::* __gthread* execute_native_thread* "
                "boost::thread* boost::condition* boost::mutex* absl::* parking_lot* "
                "runtime.* syscall.* uv_* Py[A-Z_]* _Py* py::*/threading.py py::*/queue.py"},
    {MARK_SYSTEM, "_start __* pthread_* start_thread clone clone3 syscall futex* lll_* sem_* "
                  "nanosleep clock_nanosleep usleep sleep read write recv recvfrom recvmsg send "
                  "sendto sendmsg pread64 pwrite64 fsync fdatasync poll ppoll select pselect "
                  "epoll_*wait* accept accept4 connect pause sigwait* sigtimedwait sigsuspend "
                  "Java_java_* Java_sun_* Java_jdk_* JVM_*"},
    {MARK_MAIN, "__libc_start_main* __libc_start_call_main"},

    {MARK_IDLE, "*ThreadPoolExecutor.getTask " JUC "ForkJoinPool.awaitWork "
                "java.lang.ref.ReferenceQueue.remove* java.lang.ref.NativeReferenceQueue.remove "
                "java.lang.ProcessHandleImpl.waitForProcessExit0 "
                "sun.nio.ch.*.accept sun.nio.ch.*.implAccept sun.nio.fs.AbstractWatchService.take "
                "sun.nio.ch.EPollPort$EventHandlerTask.poll"},
    {MARK_RESTS | MARK_GLUE,
     "java.util.TimerThread.mainLoop " JUC "DelayScheduler.loop "
     "sun.nio.ch.EPollPort$EventHandlerTask.run sun.nio.ch.Poller.poll* "
     "sun.nio.fs.LinuxWatchService.poll sun.net.www.http.KeepAliveCache.run"},
    {MARK_IDLE, "*io.netty.*EventExecutor.takeTask *io.netty.*.waitForNextTick "
                "*io.netty.*.epollWait* *io.netty.*.epollBusyWait *io.netty.*.NioEventLoop.select "
                "*io.netty.*.NioIoHandler.select org.apache.tomcat.util.threads.TaskQueue.take "
                "org.apache.tomcat.util.threads.TaskQueue.poll "
                "org.apache.catalina.core.StandardServer.await org.eclipse.jetty.*.idleJobPoll "
                "org.eclipse.jetty.*.reservedWait org.eclipse.jetty.*$ReservedThread.waitForTask "
                "org.eclipse.jetty.*.ManagedSelector.*elect org.eclipse.jetty.server.Server.join "
                "org.jboss.threads.EnhancedQueueExecutor$PoolThreadNode.park "
                "akka.dispatch.forkjoin.ForkJoinPool.idleAwaitWork "
                "org.apache.hadoop.ipc.CallQueueManager.take org.apache.hadoop.*.waitForWork"},
    {MARK_IDLE, "__kmp_fork_barrier* tbb::*::commit_wait* tbb::*thread_monitor::wait* "
                "node::TaskQueue*::BlockingPop* _queue_SimpleQueue_get* runtime.stopm "
                "runtime.sysmon runtime.templateThread runtime.netpoll "
                "rayon_core::sleep::Sleep::sleep* tokio::runtime::*::park_condvar* "
                "Eigen::*::WaitForWork*"},
    {MARK_RESTS, "blas_thread_server py::_worker:*/concurrent/futures/thread.py "
                 "background_thread_entry accept accept4 __libc_accept* sigwait* __sigwait* "
                 "sigtimedwait *__sigtimedwait* sigsuspend *__sigsuspend pause __libc_pause"},
    {MARK_TASK, "*ThreadPoolExecutor.runWorker " JUC "ForkJoinTask.doExec *._omp_fn.*"},

    {MARK_EVENTS, "epoll_*wait* sun.nio.ch.SelectorImpl.select sun.nio.ch.EPoll.wait"},
    {MARK_POLL, "poll ppoll select pselect *__poll *__select"},
    {MARK_SLEEP, "java.lang.Thread.sleep*"},
    {MARK_SIGNAL, "java.lang.Object.wait* " JUC "*$ConditionObject.await* " JUC "*Queue.take " JUC
                  "*Queue.poll " JUC "CountDownLatch.await *pthread_cond_*wait* "
                  "*sem_wait* *sem_timedwait* *sem_clockwait* cnd_*wait std::*Condvar::wait* "
                  "std::*condition_variable*::wait* std::*mpmc::*::recv* absl::*CondVar::Wait*"},
    {MARK_MUTEX, JUC "locks.*Lock.*ock* *pthread_mutex_*lock* *pthread_rwlock_*lock* mtx_*lock "
                     "*lll_lock_wait* std::*::lock_contended* omp_set_*lock* GOMP_critical* "
                     "fcntl fcntl64 __*fcntl* flock __*flock lockf lockf64"},
    {MARK_NEEDS, JUC "Semaphore.* " JUC "*Future*.get " JUC "*Future*.join " JUC "*Queue.put " JUC
                     "*Queue.offer " JUC "CyclicBarrier.* " JUC "ForkJoinTask.awaitDone "
                     "*pthread_barrier_wait* std::__atomic_futex*"},
    {MARK_JOIN, "java.lang.Thread.join " JUC "*.awaitTermination *pthread_*join* thrd_join "
                "std::thread::join* std::*::Thread::join* py::Thread.join:*"},
    {MARK_JVM_WAITS, "java.lang.ref.Reference.waitForReferencePendingList "
                     "java.lang.VirtualThread.takeVirtualThreadListToUnblock"},
    {MARK_OBJECT_WAIT, "java.lang.Object.wait*"},
    {MARK_PARK, "*.misc.Unsafe.park"},
    {MARK_NAP, JUC "locks.LockSupport.parkNanos"},
    {MARK_CONCURRENT, JUC "locks.Abstract* " JUC "locks.Stamped* " JUC "*Queue* " JUC
                          "*Future*.*et " JUC "*.await* " JUC "Exchanger* " JUC "Phaser*"},
    {MARK_PAUSE, "SafepointSynchronize::block* VMThread::execute* SafepointBlob* "
                 "*new_instance* *new_*array* *NewInstance*"},
};

static const struct rule binary_rules[] = {
    {MARK_SYSTEM | MARK_POOL, "libjvm.so libjli.so"},
    {MARK_SYSTEM, "libjava.so libjimage.so libjsig.so"},
    /* Their locks are on files or memory, whereas libjava.so goes on into the JVM's monitors. */
    {MARK_SYSTEM | MARK_NOT_JVM, "libnio.so libnet.so libzip.so"},
    {MARK_GLUE, "python[23]* libpython*"},
    {MARK_GLUE | MARK_IDLE, "_queue.cpython*"}, /* SimpleQueue, which executors wait on */
    {MARK_GLUE | MARK_POOL, "libgomp* libomp* libiomp* libtbb* libuv.* libjemalloc*"},
};

static bool patterns_match(const char *patterns, const char *name)
{
    while (*patterns) {
        char pattern[96];
        size_t length = strcspn(patterns, " ");
        if (patterns[0] == '*' || patterns[0] == name[0]) {
            text_copy(pattern, MIN(length + 1, sizeof pattern), patterns);
            if (fnmatch(pattern, name, 0) == 0)
                return true;
        }
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

static unsigned rules_apply(const struct rule *rules, size_t count, const char *name)
{
    unsigned marks = 0;
    for (size_t i = 0; i < count; i++)
        if (patterns_match(rules[i].patterns, name))
            marks |= rules[i].marks;
    return marks;
}

/* "a.b.ConnPool.getOne" becomes "_conn_pool_get_one_": a package's words tell nothing. */
static void words_spell(struct frame frame, char *out, size_t size)
{
    const char *name = frame.function;
    const char *dot = strcmp(frame.binary, BINARY_JAVA) == 0 ? strrchr(name, '.') : NULL;
    const char *start = dot ? memrchr(name, '.', (size_t)(dot - name)) : NULL;
    size_t length = 0;
    out[length++] = '_';
    for (const char *at = start ? start : name; *at && *at != '(' && length + 4 < size; at++) {
        unsigned char letter = (unsigned char)*at;
        bool is_hump = isupper(letter) && at > name && islower((unsigned char)at[-1]);
        if ((!isalpha(letter) || is_hump) && out[length - 1] != '_')
            out[length++] = '_';
        if (isalpha(letter))
            out[length++] = (char)tolower(letter);
    }
    out[length++] = '_';
    out[length] = '\0';
}

static unsigned words_read(struct frame frame)
{
    static const struct rule rules[] = {
        {MARK_SAYS_NEED, "*_acquire_* *_borrow_* *_conn_* *_connect* *_lease_* *_checkout_* "
                         "*_lock_* *_obtain_* *_alloc* *_reserve_* *_permit* *_future_* *_result_* "
                         "*_response_* *_reply_* *_flush_* *_commit_* *_put_* *_push_* *_send_* "
                         "*_write_* *_read_* *_recv_* *_submit_* *_query_* *_pool_get_* "
                         "*_pool_take_* *_enqueue_* *_iowith_timeout_*"},
        {MARK_SAYS_WORK, "*_work_* *_task_* *_job_* *_event_* *_queue_* *_dequeue_*"},
        {MARK_SAYS_IDLE, "*_idle_* *_for_work_* *_for_task_* *_for_job_* *_next_task_* "
                         "*_next_job_* *_await_work_* *_wait_work_*"},
    };
    char words[256];
    words_spell(frame, words, sizeof words);
    return rules_apply(rules, ARRAY_SIZE(rules), words);
}

unsigned wait_marks_of(struct frame frame)
{
    if (!frame_is_code(frame) || !frame.binary[0])
        return MARK_SYSTEM | (frame_is_cut_off(frame) || !frame.binary[0] ? MARK_CUT : 0);
    if (frame_is_kernel(frame))
        return MARK_SYSTEM;
    bool is_java = strcmp(frame.binary, BINARY_JAVA) == 0;
    bool is_stub = strcmp(frame.binary, BINARY_JVM) == 0;
    unsigned marks = rules_apply(function_rules, ARRAY_SIZE(function_rules), frame.function) |
                     rules_apply(binary_rules, ARRAY_SIZE(binary_rules), frame.binary);
    bool is_jvm = is_stub || strcmp(frame.binary, "libjvm.so") == 0;
    if (!is_jvm)
        marks &= ~(unsigned)MARK_PAUSE;
    if (is_stub)
        return marks | (frame_is_jvm_role(frame) ? MARK_GLUE | MARK_RESTS : MARK_SYSTEM) |
               MARK_POOL;
    if (frame_is_runtime(frame) && !is_java && !is_jvm && !(marks & MARK_GLUE))
        return marks | MARK_SYSTEM;
    marks |= frame_is_runtime(frame) ? MARK_GLUE : 0;
    marks |= is_java ? MARK_JAVA : (is_jvm ? 0 : MARK_NOT_JVM);
    return marks & (MARK_SYSTEM | MARK_GLUE) ? marks : marks | words_read(frame);
}
