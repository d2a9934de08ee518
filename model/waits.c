#include "model/waits.h"

#include <string.h>

#include "base/text.h"
#include "model/frame.h"
#include "model/profile_tables.h"
#include "model/wait_marks.h"

#define STILL_PREFIX "still "

enum {
    /* In frames of the program's own, from where a thread starts. */
    SHALLOW_DEPTH = 2,
    NAMED_DEPTH = 4,
    NEED_REACH = 3,  /* how many such frames up a word like "borrow" is heeded */
    BUSY_PARTS = 20, /* threads are in use if they do other things for one part in so many */
};

enum standing {
    STANDING_NONE,
    STANDING_KERNEL,
    STANDING_SYSTEM,
    STANDING_GLUE,
    STANDING_OWN,
};

/* What the frames from a stack's root up to it add up to. */
struct trail {
    unsigned marks;
    int depth;
    int need_left;
    int entry;  /* the stack of the outermost own frame, or 0 */
    int answer; /* the stack of the frame that answers for a wait here */
    enum standing standing;
    /* The weights of the states on top of it, and for an entry of all that it calls. */
    uint64_t still_weight;
    uint64_t own_weight;
    uint64_t entry_weight;
};

struct reading {
    const struct profile *profile;
    struct trail *trails;
    uint64_t main_weight;
    uint64_t workers_weight; /* of other threads that run the program's code */
};

static const char *const state_words[] = {STATE_RUNNING, STATE_RUNNABLE, STATE_LOCK,
                                          STATE_MONITOR, STATE_IO,       STATE_SLEEP,
                                          STATE_STOPPED, STATE_IDLE};

bool profile_is_wall(const struct profile *profile)
{
    return profile && strcmp(profile_event(profile)->name, EVENT_WALL) == 0;
}

bool profile_is_alloc(const struct profile *profile)
{
    return profile && strcmp(profile_event(profile)->name, EVENT_ALLOC) == 0;
}

bool events_add_up(const struct sampled_event *left, const struct sampled_event *right)
{
    if (strcmp(left->name, right->name) == 0)
        return left->is_time == right->is_time;
    return left->is_time && right->is_time && strcmp(left->name, EVENT_WALL) != 0 &&
           strcmp(right->name, EVENT_WALL) != 0;
}

const char *waits_state_word(unsigned bit)
{
    return state_words[__builtin_ctz(bit)];
}

unsigned waits_state_bit(const char *word)
{
    for (size_t i = 0; i < ARRAY_SIZE(state_words); i++)
        if (strcasecmp(word, state_words[i]) == 0)
            return 1U << i;
    return 0;
}

static unsigned word_parse(const char *word)
{
    if (strcasecmp(word, "contended") == 0)
        return STATES_LOCK | STATES_MONITOR;
    if (strcasecmp(word, "all") == 0)
        return STATES_ALL;
    if (strcasecmp(word, "waiting") == 0)
        return STATES_BUT_IDLE & ~(unsigned)STATES_RUNNING;
    return strcasecmp(word, "i/o") == 0 ? STATES_IO : waits_state_bit(word);
}

unsigned waits_parse_states(const char *list)
{
    char copy[256];
    unsigned states = 0;
    if (!TEXT_COPY(copy, list))
        return 0;
    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        unsigned more = word_parse(text_trim(word));
        if (!more)
            return 0;
        states |= more;
    }
    return states;
}

static bool frame_is_state(struct frame frame)
{
    return strcmp(frame.binary, BINARY_STATE) == 0;
}

static enum standing standing_of(struct frame frame, unsigned marks)
{
    if (!frame_is_code(frame))
        return STANDING_NONE;
    if (marks & MARK_SYSTEM)
        return frame_is_kernel(frame) ? STANDING_KERNEL : STANDING_SYSTEM;
    return marks & MARK_GLUE ? STANDING_GLUE : STANDING_OWN;
}

static struct trail trail_extend(struct trail trail, int stack, struct frame frame, unsigned marks)
{
    enum standing standing = standing_of(frame, marks);
    /* What lies below the C library's start, or the first Java frame, only starts the thread. */
    bool is_first_java = marks & MARK_JAVA & ~trail.marks;
    if (marks & MARK_MAIN || is_first_java)
        trail = (struct trail){.marks = trail.marks & (MARK_CUT | MARK_MAIN)};
    if (is_first_java && text_ends_with(frame.function, ".main"))
        marks |= MARK_MAIN;
    if (marks & MARK_JAVA)
        trail.marks &= ~(unsigned)(MARK_NOT_JVM | MARK_PAUSE);
    /* A JVM builds every kind of wait from a condition, so only the Java frames tell. */
    if (trail.marks & MARK_JAVA && !(marks & MARK_JAVA) && !(trail.marks & MARK_NOT_JVM))
        marks &= ~(unsigned)(MARK_SIGNAL | MARK_MUTEX);
    if (standing == STANDING_OWN) {
        trail.marks &= MARKS_LASTING;
        trail.entry = trail.depth++ ? trail.entry : stack;
        trail.need_left = marks & MARK_SAYS_NEED ? NEED_REACH : MAX(trail.need_left - 1, 0);
    }
    trail.marks |= marks;
    if (standing >= trail.standing) {
        trail.standing = standing;
        trail.answer = stack;
    }
    return trail;
}

/* A stack that is cut off, or has no frame at all, may be the main thread's. */
static bool is_workers(const struct reading *reading, const struct trail *trail)
{
    return trail->depth > 0 && !(trail->marks & (MARK_MAIN | MARK_CUT)) &&
           strcmp(profile_stack_frame(reading->profile, trail->entry).binary, FRAME_UNKNOWN) != 0;
}

static void weights_add(struct reading *reading, int stack)
{
    struct frame frame = profile_stack_frame(reading->profile, stack);
    int caller = profile_stack_caller(reading->profile, stack);
    if (caller == PROFILE_NO_CALLER || !frame_is_state(frame))
        return;
    uint64_t weight = profile_stack_tally(reading->profile, stack).weight;
    struct trail *trail = &reading->trails[caller];
    trail->own_weight += weight;
    trail->still_weight += text_starts_with(frame.function, STILL_PREFIX) ? weight : 0;
    reading->trails[trail->entry].entry_weight += weight;
    reading->main_weight += trail->marks & MARK_MAIN ? weight : 0;
    reading->workers_weight += is_workers(reading, trail) ? weight : 0;
}

static void reading_deinit_at_exit(struct reading *reading)
{
    free(reading->trails);
}

static int reading_init(struct reading *reading, const struct profile *profile)
{
    int count = profile_stack_count(profile);
    *reading = (struct reading){profile, .trails = calloc((size_t)count, sizeof *reading->trails)};
    CLEANUP(free) unsigned *marks = calloc(profile->frames.count, sizeof *marks);
    if (!reading->trails || !marks)
        return -ENOMEM;
    for (int frame = 0; frame < (int)profile->frames.count; frame++)
        marks[frame] = wait_marks_of(profile_frame_at(profile, frame));
    for (int stack = 0; stack < count; stack++) {
        const struct stack_key *key = stack_key_of(profile, stack);
        struct trail below = key->caller < 0 ? (struct trail){0} : reading->trails[key->caller];
        reading->trails[stack] =
            trail_extend(below, stack, profile_frame_at(profile, key->frame), marks[key->frame]);
    }
    for (int stack = 0; stack < count; stack++)
        weights_add(reading, stack);
    return 0;
}

/* Sleeps, pauses and monitors are all futexes to the kernel. */
static unsigned futex_refine(unsigned marks)
{
    if (!(marks & MARK_JAVA))
        return STATES_LOCK;
    if (marks & MARK_PAUSE)
        return STATES_STOPPED;
    if (marks & MARK_SLEEP || (marks & MARK_NAP && !(marks & MARK_CONCURRENT)))
        return STATES_SLEEP;
    /* What is left is a method that went into the JVM, where it did not ask to wait. */
    return marks & (MARK_PARK | MARK_OBJECT_WAIT | MARK_NOT_JVM) ? STATES_LOCK : STATES_MONITOR;
}

static bool is_still(const struct trail *trail)
{
    return trail->still_weight > trail->own_weight / 2;
}

static bool is_known_idle(const struct trail *trail)
{
    unsigned marks = trail->marks;
    bool is_librarys = marks & MARK_POOL && !(marks & (MARK_JAVA | MARK_CUT | MARK_MAIN));
    if (marks & MARK_IDLE || (is_librarys && trail->depth == 0))
        return true;
    if (marks & (MARK_RESTS | MARK_EVENTS))
        return marks & MARK_RESTS || trail->need_left == 0;
    /* The launcher of a JVM has no symbols, and joins the thread that runs Java's main. */
    if (marks & MARK_MAIN && marks & MARK_POOL && !(marks & MARK_JAVA) && trail->depth <= 1)
        return !(marks & MARK_TASK);
    return marks & MARK_MAIN && marks & MARK_JOIN && trail->depth <= NAMED_DEPTH;
}

/* A main thread that has handed the work to others. */
static bool main_seems_idle(const struct reading *reading, const struct trail *trail,
                            unsigned state)
{
    /* What runs before main() looks like a worker too, but is brief. */
    bool has_workers = reading->workers_weight > reading->main_weight / BUSY_PARTS;
    if (!has_workers || trail->depth > SHALLOW_DEPTH)
        return false;
    if (state == STATES_IO || trail->marks & MARK_SIGNAL)
        return is_still(trail) && (state != STATES_IO || trail->depth <= 1);
    return trail->depth <= 1 || is_still(trail);
}

/* An unknown pool's thread waits for a signal near where it started, and nothing wakes it. */
static bool seems_idle(const struct reading *reading, const struct trail *trail, unsigned state)
{
    unsigned marks = trail->marks;
    if (trail->need_left > 0 || marks & MARK_CUT)
        return false;
    if (marks & MARK_MAIN)
        return main_seems_idle(reading, trail, state);
    bool can_rest = marks & (MARK_SIGNAL | MARK_POLL) || state == STATES_SLEEP;
    if (!can_rest || trail->depth == 0 || trail->depth > NAMED_DEPTH || marks & MARK_JOIN)
        return false;
    if (marks & MARK_SAYS_IDLE)
        return true;
    uint64_t other_weight = reading->trails[trail->entry].entry_weight - trail->own_weight;
    return is_still(trail) && !(marks & MARK_TASK) &&
           other_weight <= trail->own_weight / BUSY_PARTS &&
           (trail->depth <= SHALLOW_DEPTH || marks & MARK_SAYS_WORK);
}

/* Whoever waits for a mutex, a permit or a result is held up, and may be in a deadlock. */
static bool may_be_idle(unsigned marks, unsigned state)
{
    bool is_contended = marks & MARK_MUTEX && !(marks & MARK_SIGNAL);
    return state & (STATES_LOCK | STATES_IO | STATES_SLEEP) && !is_contended &&
           (marks & MARK_IDLE || !(marks & MARK_NEEDS));
}

/* `stack` ends in a raw state. One that is not known counts as running, and so stays in view. */
static unsigned state_refine(const struct reading *reading, int stack, bool *is_guess)
{
    const char *word = profile_stack_frame(reading->profile, stack).function;
    word += text_starts_with(word, STILL_PREFIX) ? strlen(STILL_PREFIX) : 0;
    unsigned state = MAX(waits_state_bit(word), 1U);
    int caller = profile_stack_caller(reading->profile, stack);
    if (caller == PROFILE_NO_CALLER)
        return state;
    const struct trail *trail = &reading->trails[caller];
    if (state == STATES_LOCK)
        state = futex_refine(trail->marks);
    /* A JVM's own native methods wait inside it too. */
    if (state == STATES_MONITOR && trail->marks & MARK_JVM_WAITS)
        return STATES_IDLE;
    if (!may_be_idle(trail->marks, state))
        return state;
    if (is_known_idle(trail))
        return STATES_IDLE;
    *is_guess = seems_idle(reading, trail, state);
    return *is_guess ? STATES_IDLE : state;
}

/* `copies` holds each stack's number in `into` plus 1, or 0 until it is needed. */
static int stack_copy(struct profile *into, const struct profile *from, int stack, int *copies,
                      int *path)
{
    for (size_t depth = profile_uncopied_path(from, stack, copies, path); depth-- > 0;) {
        int first = path[depth];
        int caller = profile_stack_caller(from, first);
        copies[first] = 1 + profile_stack(into, caller < 0 ? caller : copies[caller] - 1,
                                          profile_stack_frame(from, first));
    }
    return stack == PROFILE_NO_CALLER ? stack : copies[stack] - 1;
}

static void guess_note(const struct reading *reading, int stack, uint64_t *heaviest,
                       struct waits_left_out *out)
{
    const struct trail *trail = &reading->trails[stack];
    struct tally tally = profile_stack_tally(reading->profile, stack);
    if (trail->marks & MARK_MAIN)
        return;
    tally_add(&out->guessed, tally);
    if (tally.weight > *heaviest)
        TEXT_COPY(out->guessed_in, profile_stack_frame(reading->profile, trail->answer).function);
    *heaviest = MAX(*heaviest, tally.weight);
}

struct profile *waits_select(const struct profile *profile, unsigned states,
                             struct waits_left_out *left_out)
{
    size_t count = (size_t)profile_stack_count(profile);
    CLEANUP(reading_deinit) struct reading reading = {0};
    CLEANUP(profile_destroy) struct profile *kept = profile_create_like(profile);
    CLEANUP(free) int *copies = calloc(3 * count, sizeof *copies);
    if (!kept || !copies || reading_init(&reading, profile) < 0)
        return NULL;
    int *targets = copies + count;
    int *path = targets + count;
    struct waits_left_out out = {0};
    uint64_t heaviest = 0;
    for (int stack = 0; stack < (int)count; stack++) {
        struct tally tally = profile_stack_tally(profile, stack);
        targets[stack] = PROFILE_NO_CALLER;
        if (tally.samples == 0)
            continue;
        bool has_state = frame_is_state(profile_stack_frame(profile, stack));
        bool is_guess = false;
        unsigned state = has_state ? state_refine(&reading, stack, &is_guess) : STATES_BUT_IDLE;
        if ((state & states) != state) {
            tally_add(state == STATES_IDLE ? &out.idle : &out.others, tally);
            if (is_guess)
                guess_note(&reading, stack, &heaviest, &out);
            continue;
        }
        int below = stack_copy(
            kept, profile, has_state ? profile_stack_caller(profile, stack) : stack, copies, path);
        struct frame topping = {waits_state_word(state), BINARY_STATE};
        targets[stack] = has_state ? profile_stack(kept, below, topping) : below;
    }
    profile_add_moved(kept, profile, targets);
    if (left_out)
        *left_out = out;
    return TAKE(kept);
}

struct profile *waits_charge(const struct profile *profile)
{
    size_t count = (size_t)profile_stack_count(profile);
    CLEANUP(reading_deinit) struct reading reading = {0};
    CLEANUP(profile_destroy) struct profile *charged = profile_create_like(profile);
    CLEANUP(free) int *copies = calloc(3 * count, sizeof *copies);
    if (!charged || !copies || reading_init(&reading, profile) < 0)
        return NULL;
    int *targets = copies + count;
    int *path = targets + count;
    for (int stack = 0; stack < (int)count; stack++) {
        struct frame frame = profile_stack_frame(profile, stack);
        targets[stack] = PROFILE_NO_CALLER;
        if (profile_stack_tally(profile, stack).samples == 0)
            continue;
        int answer = reading.trails[stack].answer;
        targets[stack] = stack_copy(charged, profile, answer, copies, path);
        if (frame_is_topping(frame) && answer != stack)
            targets[stack] = profile_stack(charged, targets[stack], frame);
    }
    profile_add_moved(charged, profile, targets);
    return TAKE(charged);
}
