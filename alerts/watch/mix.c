#include "alerts/watch/mix.h"

#include <math.h>

#define LEAST_WITNESS_SHARE 0.01
#define LEAST_WITNESS_SAMPLES 4
#define DRIFT 0.06          /* of a function's share, by which it may move and be called the same */
#define AGREEING_SIGMAS 3.5 /* wide, because the scale is uncertain too */
#define CERTAIN_SIGMAS 4.0
#define SHRUNK_SIGMAS 2.5

/* All other functions together are one more part. */
enum {
    REST = MIX_FUNCTIONS,
    PARTS,
};

void mix_add(struct mix *into, const struct mix *from)
{
    into->samples += from->samples;
    into->points += from->points;
    for (int i = 0; from->samples > 0 && i < MIX_FUNCTIONS; i++)
        into->shares[i] += (from->shares[i] - into->shares[i]) * from->samples / into->samples;
    if (from->points <= 0)
        return;
    into->cores += (from->cores - into->cores) * from->points / into->points;
    into->instructions += (from->instructions - into->instructions) * from->points / into->points;
}

void mix_limit(struct mix *mix, float points)
{
    if (mix->points <= points)
        return;
    mix->samples *= points / mix->points;
    mix->points = points;
}

static double share(const struct mix *mix, int part)
{
    if (part != REST)
        return mix->shares[part];
    double rest = 1;
    for (int i = 0; i < MIX_FUNCTIONS; i++)
        rest -= mix->shares[i];
    return fmax(rest, 0);
}

double mix_overlap(const struct mix *usual, const struct mix *recent)
{
    double overlap = 0;
    for (int part = 0; part < PARTS; part++)
        overlap += fmin(share(usual, part), share(recent, part));
    return overlap;
}

struct trial {
    const struct mix *usual;
    const struct mix *recent;
    int riser; /* the function whose share rose most */
};

/* The shares of the parts that did not change are `scale` times what they were. */
struct yardstick {
    double scale;
    double error; /* of `scale` */
    double votes;
    double usual_share;
    int members;
    int last_member;
};

static double excess(const struct trial *trial, int part, double scale)
{
    return share(trial->recent, part) - scale * share(trial->usual, part);
}

/* Of `after - scale * before`. */
static double sampling_error(const struct trial *trial, double before, double after, double scale)
{
    return sqrt(fabs(after * (1 - after)) / trial->recent->samples +
                scale * scale * fabs(before * (1 - before)) / trial->usual->samples);
}

static double noise(const struct trial *trial, int part, double scale)
{
    return sampling_error(trial, share(trial->usual, part), share(trial->recent, part), scale);
}

static bool agrees(const struct trial *trial, int part, double scale)
{
    return fabs(excess(trial, part, scale)) <=
           AGREEING_SIGMAS * noise(trial, part, scale) + DRIFT * scale * share(trial->usual, part);
}

/* A function that is new or gone measures nothing. */
static bool can_witness(const struct trial *trial, int part)
{
    return share(trial->usual, part) >= LEAST_WITNESS_SHARE &&
           share(trial->recent, part) * trial->recent->samples >= LEAST_WITNESS_SAMPLES;
}

/* The scale at which a function takes as many CPU seconds as ever. */
static double cpu_scale(const struct trial *trial)
{
    return trial->recent->cores > 0 ? trial->usual->cores / trial->recent->cores : 1;
}

static struct yardstick yardstick_around(const struct trial *trial, int seed)
{
    double scale = share(trial->recent, seed) / share(trial->usual, seed), recent_share = 0;
    struct yardstick out = {0};
    for (int part = 0; part < PARTS; part++) {
        if (!can_witness(trial, part) || !agrees(trial, part, scale))
            continue;
        /* A part that is too small to disagree has little say. */
        double blur = noise(trial, part, scale) / (scale * share(trial->usual, part));
        out.votes +=
            (part == REST ? 2 : 1) / (1 + 25 * blur * blur) + share(trial->usual, part) / 2;
        out.usual_share += share(trial->usual, part);
        recent_share += share(trial->recent, part);
        out.members++;
        out.last_member = part;
    }
    out.scale = recent_share / out.usual_share;
    out.error = sampling_error(trial, out.usual_share, recent_share, out.scale) / out.usual_share;
    /* The CPU seconds have a vote. Where they are constant it may be that they cannot grow. */
    double by_cpu = cpu_scale(trial);
    double leeway = fmax(fmax(0.08 * by_cpu, 0.4 * fabs(by_cpu - 1) * fmin(by_cpu, 1)),
                         fmin(3 * out.error, 0.25 * by_cpu));
    bool is_riser_alone = out.members == 1 && seed == trial->riser;
    if (fabs(out.scale - by_cpu) < leeway && (!is_riser_alone || by_cpu > 1 + (out.scale - 1) / 2))
        out.votes += 1.25;
    else if (is_riser_alone)
        out.votes = 0;
    return out;
}

static struct yardstick yardstick_find(const struct trial *trial)
{
    struct yardstick best = {0};
    for (int part = 0; part < PARTS; part++) {
        struct yardstick next = can_witness(trial, part) ? yardstick_around(trial, part) : best;
        if (next.votes > best.votes)
            best = next;
    }
    return best;
}

/* Whether another function lost about what this one gained. */
static bool has_only_moved(const struct trial *trial, int function, double scale)
{
    double gain = excess(trial, function, scale);
    for (int part = 0; part < PARTS; part++)
        if (!agrees(trial, part, scale) && fabs(gain + excess(trial, part, scale)) < 0.3 * gain)
            return true;
    return false;
}

/* The usual share of the cost that is still there under other names. */
static double moved_share(const struct trial *trial, double scale)
{
    double sum = 0;
    for (int i = 0; i < MIX_FUNCTIONS; i++)
        if (has_only_moved(trial, i, scale))
            sum += excess(trial, i, scale) / scale;
    return sum;
}

/* The function that is furthest above its scaled share. */
static int riser_find(const struct trial *trial, double scale, bool skips_moved)
{
    int riser = MIX_NONE;
    double most = 0;
    for (int i = 0; i < MIX_FUNCTIONS; i++)
        if (excess(trial, i, scale) > most && !(skips_moved && has_only_moved(trial, i, scale))) {
            riser = i;
            most = excess(trial, i, scale);
        }
    return riser;
}

struct mix_verdict mix_judge(const struct mix *usual, const struct mix *recent)
{
    struct mix_verdict verdict = {.slower = MIX_NONE, .witness = MIX_NONE};
    if (usual->samples <= 0 || recent->samples <= 0)
        return verdict;
    struct trial trial = {usual, recent, MIX_NONE};
    trial.riser = riser_find(&trial, 1, false);
    struct yardstick yardstick = yardstick_find(&trial);
    if (yardstick.votes <= 0 || yardstick.scale >= 1)
        return verdict;
    int slower = riser_find(&trial, yardstick.scale, true);
    double gain = slower == MIX_NONE ? 0 : excess(&trial, slower, yardstick.scale);
    /* Cost that is spread over many functions has no name. */
    if (gain < (1 - yardstick.scale) / 4)
        return verdict;
    verdict.slower = slower;
    double rise = share(recent, slower) - share(usual, slower);
    verdict.is_certain = rise > CERTAIN_SIGMAS * noise(&trial, slower, 1) &&
                         1 - yardstick.scale > SHRUNK_SIGMAS * yardstick.error;
    verdict.slowdown = fmin(1 - yardstick.scale, gain) / yardstick.scale;
    double kept = yardstick.usual_share + moved_share(&trial, yardstick.scale);
    verdict.kept = kept / fmax(1 - share(usual, slower), kept);
    if (yardstick.members == 1 && yardstick.last_member != REST)
        verdict.witness = yardstick.last_member;
    return verdict;
}
