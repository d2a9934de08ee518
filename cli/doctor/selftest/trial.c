#include "cli/doctor/selftest/trial.h"

#include <math.h>
#include <time.h>

#include "host/busy.h"
#include "host/clock.h"

#define IDLE_NS (100 * NS_PER_MS)
#define LOADED_NS (250 * NS_PER_MS)
#define SETTLING_NS (10 * NS_PER_MS)
/* Busy time comes in ticks, and the kernel's threads do some of a load's work. */
#define UNNOTICED_CPUS 0.2
#define BUSY_DRIFT 1.5

enum {
    SETTLING_TICKS = 3
};

void trial_deinit(struct trial *trial)
{
    for (int i = 0; i < SPELL_COUNT; i++)
        window_release(trial->spells[i].window);
    counters_destroy(trial->counters);
    for (size_t i = 0; i < trial->plan.metric_count; i++)
        formula_deinit(&trial->plan.metrics[i].formula);
    free(trial->plan.metrics);
    free(trial->plan.events);
    *trial = (struct trial){0};
}

/* `places` holds each event's index in `part` plus 1, or 0. */
static int metric_copy(struct plan *part, const struct plan *whole, size_t index, int *places,
                       struct error *err)
{
    struct planned_metric *copy = &part->metrics[part->metric_count++];
    *copy = whole->metrics[index];
    copy->formula = (struct formula){0};
    int status = formula_append(&copy->formula, &whole->metrics[index].formula, err);
    for (size_t i = 0; i < copy->formula.count; i++) {
        struct formula_step *step = &copy->formula.steps[i];
        if (step->op != FORMULA_EVENT)
            continue;
        if (places[step->event] == 0) {
            part->events[part->event_count++] = whole->events[step->event];
            places[step->event] = (int)part->event_count;
        }
        step->event = places[step->event] - 1;
    }
    return status;
}

int trial_open(struct trial *trial, const struct plan *whole, struct catalogue *catalogue,
               const bool *is_chosen, struct error *err)
{
    struct plan *part = &trial->plan;
    trial->catalogue = catalogue;
    *part = *whole;
    part->event_count = part->metric_count = 0;
    part->events = calloc(whole->event_count + 1, sizeof *part->events);
    part->metrics = calloc(whole->metric_count + 1, sizeof *part->metrics);
    if (!part->events || !part->metrics)
        return error_no_memory(err);
    int places[PLAN_MAX_EVENTS] = {0};
    int status = 0;
    for (size_t i = 0; i < whole->metric_count && status == 0; i++)
        if (is_chosen[i])
            status = metric_copy(part, whole, i, places, err);
    if (status < 0)
        return status;
    return counters_create(part, &(struct counters_options){.is_quiet = true}, &trial->counters,
                           err);
}

struct stopwatch {
    int64_t time_ns;
    double own_cpu_seconds;
    struct busy_meter busy;
};

static void stopwatch_deinit_at_exit(struct stopwatch *watch)
{
    busy_meter_deinit(&watch->busy);
}

static double own_cpu_seconds(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / NS_PER_SEC;
}

static int spell_end(struct trial *trial, int which, struct stopwatch *watch, struct error *err)
{
    struct spell *spell = &trial->spells[which];
    window_release(spell->window);
    if (!(spell->window = window_create(trial->catalogue)))
        return error_no_memory(err);
    int64_t now_ns = clock_monotonic_ns();
    spell->window->seconds = (double)(now_ns - watch->time_ns) / NS_PER_SEC;
    watch->time_ns = now_ns;
    counters_close_window(trial->counters, spell->window);

    struct cpu_set cpus;
    double busy_seconds = 0;
    cpu_set_fill(&cpus);
    int status = busy_meter_read(&watch->busy, "/proc", &cpus, &busy_seconds);
    if (status < 0 && status != -ENODATA) /* the first reading has none before it */
        return error_errno(err, status, "cannot read the CPUs' busy time from /proc/stat");
    spell->own_cpu_seconds = own_cpu_seconds() - watch->own_cpu_seconds;
    watch->own_cpu_seconds += spell->own_cpu_seconds;
    spell->other_cpu_seconds = fmax(busy_seconds - spell->own_cpu_seconds, 0);
    return 0;
}

static int work_until(int64_t deadline_ns, load_step_fn *step, struct stage *stage, double *units,
                      struct error *err)
{
    *units = 0;
    do {
        int64_t done = step(stage);
        if (done < 0)
            return error_errno(err, (int)done, "the load failed");
        *units += (double)done;
    } while (clock_monotonic_ns() < deadline_ns);
    return 0;
}

static int idle_spell(struct trial *trial, int which, struct stopwatch *watch, struct error *err)
{
    clock_sleep(IDLE_NS);
    return spell_end(trial, which, watch, err);
}

int trial_run(struct trial *trial, load_step_fn *step, struct stage *stage, struct error *err)
{
    CLEANUP(stopwatch_deinit) struct stopwatch watch = {0};
    /* One step leaves the caches as the load will leave them. The ticks split stuck groups. */
    int status = work_until(0, step, stage, &trial->units, err);
    for (int i = 0; i < SETTLING_TICKS; i++) {
        clock_sleep(SETTLING_NS);
        counters_tick(trial->counters);
    }
    if (status == 0)
        status = spell_end(trial, SPELL_BEFORE, &watch, err);
    if (status == 0)
        status = idle_spell(trial, SPELL_BEFORE, &watch, err);
    if (status == 0)
        status = work_until(watch.time_ns + LOADED_NS, step, stage, &trial->units, err);
    if (status == 0)
        status = spell_end(trial, SPELL_LOADED, &watch, err);
    return status < 0 ? status : idle_spell(trial, SPELL_AFTER, &watch, err);
}

static double other_cpus(const struct spell *spell)
{
    return spell->other_cpu_seconds / spell->window->seconds;
}

struct evidence trial_evidence(const struct trial *trial, const char *metric)
{
    const struct spell *loaded = &trial->spells[SPELL_LOADED];
    const struct spell *idle[] = {&trial->spells[SPELL_BEFORE], &trial->spells[SPELL_AFTER]};
    int index = catalogue_find(trial->catalogue, metric);
    bool is_count = index >= 0 && trial->catalogue->metrics[index].kind == METRIC_COUNT;
    struct evidence evidence = {
        .loaded = window_get(loaded->window, metric),
        .is_disturbed =
            other_cpus(loaded) >
            BUSY_DRIFT * fmax(other_cpus(idle[0]), other_cpus(idle[1])) + UNNOTICED_CPUS,
    };
    for (size_t i = 0; i < ARRAY_SIZE(idle); i++) {
        struct value value = window_get(idle[i]->window, metric);
        evidence.idle[i] =
            value.number * (is_count ? loaded->window->seconds / idle[i]->window->seconds : 1);
        /* An event that has not moved yet adds nothing; of a starved one nothing is known. */
        evidence.is_disturbed |= value.state == VALUE_STARVED;
    }
    return evidence;
}
