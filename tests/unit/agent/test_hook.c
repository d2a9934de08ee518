#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/hook.h"
#include "host/clock.h"
#include "host/file.h"
#include "tests/unit/unit.h"

struct rig {
    struct event_base *loop;
    struct hook_options options;
    struct hook *hook;
    char folder[4096];
    char uid[16];
    json_t *status;
    struct buffer out;
};

/* The script has the test's folder in $0. */
static void rig_init(struct rig *rig, const char *script, int64_t timeout_ns)
{
    *rig = (struct rig){.loop = event_base_new()};
    ck_assert_ptr_nonnull(getcwd(rig->folder, sizeof rig->folder));
    snprintf(rig->uid, sizeof rig->uid, "%u", geteuid());
    rig->options = (struct hook_options){
        {"/bin/sh", "-c", script, rig->folder}, rig->uid, .timeout_ns = timeout_ns};
    hook_options_look_up(&rig->options);
    ck_assert_int_eq(hook_create(rig->loop, &rig->options, &rig->hook, NULL), 0);
}

static void rig_deinit_at_exit(struct rig *rig)
{
    hook_destroy(rig->hook);
    event_base_free(rig->loop);
    json_decref(rig->status);
    buffer_deinit(&rig->out);
}

static void rig_submit(struct rig *rig, int count)
{
    for (int i = 0; i < count; i++) {
        CLEANUP(json_decref) json_t *message = json_pack("{si}", "n", i);
        hook_submit(rig->hook, message);
    }
}

/* Returns the reason of the status, once nothing is left to do. */
static const char *rig_run(struct rig *rig, int count)
{
    rig_submit(rig, count);
    event_base_dispatch(rig->loop);
    json_decref(rig->status);
    rig->status = hook_status(rig->hook, true);
    return json_get_text(rig->status, "reason");
}

static const char *rig_output(struct rig *rig)
{
    buffer_truncate(&rig->out, 0);
    ck_assert_int_eq(file_read("out", 1 << 20, &rig->out), 0);
    return buffer_text(&rig->out);
}

#define RIG(script, timeout_ns)                                                                    \
    __attribute__((cleanup(rig_deinit_at_exit))) struct rig rig;                                   \
    rig_init(&rig, (script), (timeout_ns))

#define AMPLE_NS (30 * NS_PER_SEC)

TEST(messages_arrive_in_order_and_one_at_a_time)
{
    RIG("cd $0 && mkdir busy && sleep 0.03 && cat >>out && rmdir busy", AMPLE_NS);
    ck_assert_str_eq(rig_run(&rig, 3), "");
    ck_assert_str_eq(rig_output(&rig), "{\"n\":0}\n{\"n\":1}\n{\"n\":2}\n");
    ck_assert_double_eq(json_get_number(rig.status, "succeeded"), 3);
}

TEST(the_command_inherits_nothing)
{
    CLEANUP(close) int leaked = fcntl(STDERR_FILENO, F_DUPFD, 77);
    setenv("OUR_SECRET", "1", 1);
    signal(SIGPIPE, SIG_IGN);
    RIG("{ grep -h SigIgn /proc/self/status; env; pwd; ls /proc/self/fd; } >$0/out", AMPLE_NS);
    ck_assert_str_eq(rig_run(&rig, 1), "");
    const char *output = rig_output(&rig);
    assert_contains(output, "0000\n");
    ck_assert_ptr_null(strstr(output, "OUR_SECRET"));
    ck_assert_msg(text_ends_with(output, "\n/\n0\n1\n2\n3\n"), "%s", output); /* 3 is of ls */
}

TEST(a_failure_tells_its_status_and_first_line_but_not_to_all)
{
    RIG("[ -e $0/mended ] && exit; echo 'no route' >/dev/stderr; head -c 300000 /dev/zero >&2; "
        "exit 3",
        AMPLE_NS);
    ck_assert(text_ends_with(rig_run(&rig, 1), "exited with status 3: no route"));
    CLEANUP(json_decref) json_t *public = hook_status(rig.hook, false);
    ck_assert(text_ends_with(json_get_text(public, "reason"), "exited with status 3"));
    ck_assert_int_eq(mkdir("mended", 0700), 0);
    ck_assert_str_eq(rig_run(&rig, 1), "");
    ck_assert_double_eq(json_get_number(rig.status, "failed"), 1);
}

TEST(a_missing_program_is_named)
{
    RIG("", AMPLE_NS);
    rig.options.argv[0] = "/no/such/program";
    ck_assert_int_eq(hook_change(rig.hook, &rig.options, NULL), 0);
    assert_contains(rig_run(&rig, 1), "cannot be started: No such file");
}

TEST(what_is_queued_goes_to_a_new_command)
{
    RIG("exit 3", AMPLE_NS);
    rig_submit(&rig, 2);
    rig.options.argv[2] = "cat >>$0/out";
    ck_assert_int_eq(hook_change(rig.hook, &rig.options, NULL), 0);
    ck_assert_str_eq(rig_run(&rig, 0), "");
    ck_assert_str_eq(rig_output(&rig), "{\"n\":0}\n{\"n\":1}\n");
}

TEST(the_time_limit_ends_the_whole_group)
{
    ck_assert_int_eq(mkfifo("held", 0600), 0);
    CLEANUP(close) int fd = open("held", O_RDONLY | O_NONBLOCK);
    RIG("trap '' TERM; sleep 100 >$0/held & wait", 300 * NS_PER_MS);
    assert_contains(rig_run(&rig, 1), "killed after its command_timeout of 0.3 s");
    fcntl(fd, F_SETFL, 0);
    char letter;
    ck_assert_int_eq(read(fd, &letter, 1), 0); /* it would wait while the grandchild lived */
}

TEST(a_full_queue_drops_the_oldest_and_a_stop_does_not_wait_for_the_rest)
{
    RIG("cat >>$0/out; sleep 100", AMPLE_NS);
    rig_submit(&rig, HOOK_MAX_QUEUED + 5);
    ck_assert_int_eq(hook_dropped(rig.hook), 5);
    hook_destroy(TAKE(rig.hook));
    ck_assert_str_eq(rig_output(&rig), "{\"n\":5}\n");
}
