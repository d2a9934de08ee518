#include "cli/top/screen.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "cli/shared/charge.h"
#include "cli/shared/span.h"
#include "cli/shared/verb.h"
#include "host/clock.h"
#include "host/process.h"

/* The alternate screen, no cursor and no wrapping; and the way back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[2K"
#define CLEAR_BELOW "\033[J"

enum {
    ROWS_BESIDE_JOBS = 12 /* headings, the rows that are no jobs, and notes */
};

struct screen {
    struct feed *feed;
    const char *socket;
    struct view view;
    struct window *window;
    struct answer shares;      /* the window by job; it has no catalogue if there are none */
    struct error shares_error; /* and then this says why */
    bool are_shares_current;
    struct error mine_error; /* why --mine fits nothing in the window; else empty */
    struct termios original;
    bool has_keyboard;
    bool is_done;
};

static void terminal_take(struct screen *screen)
{
    screen->has_keyboard = tcgetattr(STDIN_FILENO, &screen->original) == 0;
    struct termios by_key = screen->original;
    by_key.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    if (screen->has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &by_key);
    fputs(ENTER, stdout);
}

static void terminal_give_back(const struct screen *screen)
{
    fputs(LEAVE, stdout);
    fflush(stdout);
    if (screen->has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &screen->original);
}

static double age_seconds(const struct window *window)
{
    double now = (double)clock_wall_ns() / NS_PER_SEC;
    return MAX(now - (double)window->start - window->seconds, 0);
}

static void banner_show(const struct screen *screen, struct buffer *out)
{
    struct phrase interval = show_duration(screen->feed->interval_sec);
    if (screen->feed->remote.fd < 0)
        buffer_append_text(out, "THE AGENT HAS STOPPED; waiting");
    else if (!screen->window)
        buffer_printf(out, "no window yet, one every %s", interval.text);
    else
        buffer_printf(out, "%s ago, one every %s", show_duration(age_seconds(screen->window)).text,
                      interval.text);
    buffer_append_text(out, " (f function, c class, b binary, j job, l label, q quit)\n");
    if (screen->mine_error.message[0])
        show_labelled(out, "", 0, screen->view.columns, "%s", screen->mine_error.message);
    if (screen->feed->are_names_hidden && !screen->view.is_by_job)
        buffer_append_text(out, "Note: " NAMES_HIDDEN_NOTE ".\n");
}

/* From history, because a live window has an application's containers apart, and hides names. */
static void shares_charge(const struct screen *screen, const struct source *source)
{
    const struct mine *mine = screen->view.mine;
    json_t *request =
        source_request(source, "span", json_pack("{sb si}", "profile", true, "limit", 0));
    CLEANUP(answer_deinit) struct answer stacks = {0};
    struct error err;
    if (history_ask_agent(screen->socket, request, &stacks, &err) < 0 || !stacks.message.profile)
        return;
    CLEANUP(profile_destroy)
    struct profile *charged = profile_of_mine(stacks.message.profile, mine, NULL);
    json_t *span = span_window(&screen->shares);
    if (charged && charge_jobs(span, charged, NULL) == 0)
        json_object_set_new(span, "mine", charge_to_json(mine));
}

static void shares_show(struct screen *screen, struct view view, int rows, struct buffer *out)
{
    if (!screen->are_shares_current) {
        struct source source = span_source_of(screen->window);
        view.limit = MIN(view.limit, (size_t)MAX(rows - ROWS_BESIDE_JOBS, 1));
        history_ask_agent(screen->socket, span_request(&source, &view), &screen->shares,
                          &screen->shares_error);
        screen->are_shares_current = true;
        if (screen->shares.catalogue && view.mine)
            shares_charge(screen, &source);
    }
    if (screen->shares.catalogue)
        span_show(&screen->shares, &view, out);
    else
        show_labelled(out, "", 0, view.columns, "No jobs to show: %s.",
                      screen->shares_error.message);
}

static int screen_draw(struct screen *screen)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    int rows = size.ws_row ? size.ws_row : 24;
    struct view view = screen->view;
    view.limit = MIN(view.limit, (size_t)rows);
    view.columns = size.ws_col;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    banner_show(screen, &text);
    if (screen->window && view.is_by_job)
        shares_show(screen, view, rows, &text);
    else if (screen->window)
        show_window(screen->window, &view, &text);

    CLEANUP(buffer_deinit) struct buffer frame = {0};
    const char *line = buffer_text(&text);
    for (int row = 0; row < rows && *line; row++) {
        int length = (int)strcspn(line, "\n");
        buffer_printf(&frame, "%s" CLEAR_LINE "%.*s", row ? "\n" : HOME, length, line);
        line += length + (line[length] == '\n');
    }
    buffer_append_text(&frame, CLEAR_BELOW);
    return verb_print(&frame);
}

/* Nothing is logged, since that would spoil the screen. */
static void window_charge(struct screen *screen)
{
    const struct mine *mine = screen->view.mine;
    screen->mine_error.message[0] = '\0';
    if (!mine || !screen->window->profile)
        return;
    uint32_t matched = 0;
    CLEANUP(profile_destroy) struct profile *whole = TAKE(screen->window->profile);
    screen->window->profile = profile_of_mine(whole, mine, &matched);
    if (screen->window->profile && !matched)
        charge_check(whole, mine, matched, &screen->mine_error);
}

static void windows_take(struct screen *screen)
{
    if (screen->feed->remote.fd < 0 && feed_open(screen->feed, screen->socket, true, NULL) < 0)
        return;
    int status;
    for (struct window *next; (status = feed_next(screen->feed, 0, &next, NULL)) == 0;) {
        window_release(screen->window);
        screen->window = next;
        window_charge(screen);
        screen->are_shares_current = false;
    }
    if (status != -ETIMEDOUT)
        feed_close(screen->feed);
}

static void key_take(struct screen *screen)
{
    char key = 'q';
    if (read(STDIN_FILENO, &key, 1) <= 0 || key == 'q' || key == 'Q')
        screen->is_done = true;
    if (key && strchr("fcbjl", key)) {
        enum rank_by by = key == 'b' ? RANK_BY_BINARY : RANK_BY_FUNCTION;
        by = key == 'c' ? view_class_ranking(&screen->view) : by;
        screen->view.by = key == 'l' ? RANK_BY_LABEL : by;
        screen->view.is_by_job = key == 'j';
    }
}

static void signal_take(struct screen *screen, int fd)
{
    struct signalfd_siginfo received;
    if (read(fd, &received, sizeof received) <= 0 || received.ssi_signo == SIGWINCH)
        return;
    screen->is_done = received.ssi_signo != SIGTSTP;
    if (!screen->is_done) {
        terminal_give_back(screen);
        raise(SIGSTOP);
        terminal_take(screen);
    }
}

int screen_run(struct feed *feed, const char *socket, struct view view, struct error *err)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    CLEANUP(close) int signal_fd = process_watch_signals(signals, ARRAY_SIZE(signals));
    if (signal_fd < 0)
        return error_errno(err, signal_fd, "cannot watch for signals");
    struct screen screen = {.feed = feed, .socket = socket, .view = view};
    terminal_take(&screen);
    int status = 0;
    while (!screen.is_done && status == 0) {
        windows_take(&screen);
        status = screen_draw(&screen);
        struct pollfd watched[] = {{signal_fd, POLLIN, 0},
                                   {screen.has_keyboard ? STDIN_FILENO : -1, POLLIN, 0},
                                   {feed->remote.fd, POLLIN, 0}};
        poll(watched, ARRAY_SIZE(watched), 1000);
        if (watched[0].revents)
            signal_take(&screen, signal_fd);
        if (watched[1].revents)
            key_take(&screen);
    }
    terminal_give_back(&screen);
    window_release(screen.window);
    answer_deinit(&screen.shares);
    return status < 0 ? error_errno(err, status, "cannot draw on the terminal") : 0;
}
