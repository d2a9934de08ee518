#include "counters/bank.h"

void bank_deinit(struct bank *bank)
{
    for (size_t i = 0; i < bank->site_count; i++)
        site_destroy(bank->sites[i]);
    free(bank->sites);
    layout_deinit(&bank->layout);
}

static int site_add(struct bank *bank, int cpu, bool is_usable, int64_t unseen_ns)
{
    enum value_state gap = bank->is_paused ? VALUE_PAUSED : VALUE_EXACT;
    struct site *site =
        site_create(&bank->layout, cpu, bank->running_count, is_usable ? gap : VALUE_OFFLINE);
    struct site **slot = site ? ARRAY_PUSH(bank->sites, bank->site_count) : NULL;
    if (!slot) {
        site_destroy(site);
        return -ENOMEM;
    }
    *slot = site;
    site_note_unseen(site, unseen_ns);
    return 0;
}

int bank_follow_cpus(struct bank *bank, const struct cpu_set *usable, int64_t unseen_ns)
{
    struct cpu_set wanted;
    int status = node_pmu_cpus(bank->layout.fit.plan->node, bank->layout.fit.pmu, &wanted, NULL);
    if (status < 0)
        return status;
    /*
     * The kernel moves an uncore event to another CPU of its socket, so the old ones are closed
     * first, or traffic would count twice. A socket that we may not read stays, as a gap.
     */
    bool is_uncore = bank_kind(bank) == PMU_UNCORE;
    if (!is_uncore)
        cpu_set_intersect(&wanted, usable);
    struct cpu_set kept = {0};
    for (size_t i = 0; i < bank->site_count; i++) {
        struct site *site = bank->sites[i];
        if (is_uncore || !cpu_set_has(&wanted, site_cpu(site)))
            site_retire(site);
        if (!site_is_retired(site))
            cpu_set_add(&kept, site_cpu(site));
    }
    cpu_set_subtract(&wanted, &kept);
    cpu_set_for_each(cpu, &wanted)
        if (site_add(bank, cpu, cpu_set_has(usable, cpu), is_uncore ? 0 : unseen_ns) < 0)
            status = -ENOMEM;
    return status;
}

void bank_switch(struct bank *bank, size_t running_count)
{
    bank->running_count = running_count;
    for (size_t i = 0; i < bank->site_count; i++)
        site_switch(bank->sites[i], running_count);
}

void bank_pause(struct bank *bank, bool is_paused)
{
    bank->is_paused = is_paused;
    for (size_t i = 0; i < bank->site_count; i++)
        if (is_paused)
            site_pause(bank->sites[i]);
        else
            site_resume(bank->sites[i]);
}

bool bank_read(struct bank *bank)
{
    bool was_split = false;
    bank->crowded = (struct cpu_set){0};
    for (size_t i = 0; i < bank->site_count; i++) {
        struct site_report report = site_read(bank->sites[i]);
        was_split |= report.was_split;
        if (report.was_crowded)
            cpu_set_add(&bank->crowded, site_cpu(bank->sites[i]));
    }
    return was_split;
}

void bank_add_shares(const struct bank *bank, struct total *totals, size_t slot_count)
{
    for (size_t i = 0; i < bank->site_count; i++) {
        const struct site *site = bank->sites[i];
        site_add_shares(site, totals);
        if (site_socket(site) >= 0)
            site_add_shares(site, totals + (size_t)(site_socket(site) + 1) * slot_count);
    }
}

void bank_start_window(struct bank *bank)
{
    size_t kept = 0;
    for (size_t i = 0; i < bank->site_count; i++) {
        struct site *site = bank->sites[i];
        if (site_is_retired(site)) {
            site_destroy(site);
        } else {
            site_start_window(site);
            bank->sites[kept++] = site;
        }
    }
    bank->site_count = kept;
}
