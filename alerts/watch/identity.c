#include "alerts/watch/identity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define SEPARATORS "-_."

enum {
    FIRST_USER_UID = 1000
};

struct word {
    char text[128];
};

static bool is_among(const char *text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(text, words[i]) == 0)
            return true;
    return false;
}

static bool is_scheduler(const struct job *job, const char *name)
{
    return strcmp(job->scheduler, name) == 0;
}

/* 7, v2, rc1 or a commit's hash. */
static bool is_version(const char *part)
{
    const char *number = part + (part[0] == 'v' ? 1 : text_starts_with(part, "rc") ? 2 : 0);
    if (*number && !number[strspn(number, DIGITS)])
        return true;
    return strlen(part) >= 7 && !part[strspn(part, HEX_DIGITS)] && strpbrk(part, DIGITS);
}

/* "solver-2.1.x" and "solver_v3.x" give "solver.x". The first part always stays. */
static struct word versions_drop(const char *text)
{
    struct word out = {""}, part;
    for (size_t length = 0, used = 0; *text; text += length) {
        length = 1 + strcspn(text + 1, SEPARATORS);
        snprintf(part.text, sizeof part.text, "%.*s", (int)length, text);
        if (used == 0 || !is_version(part.text + 1))
            text_copy(out.text + used, sizeof out.text - used, part.text);
        used = strlen(out.text);
    }
    return out;
}

static struct word program_name(const char *path)
{
    struct word name;
    const char *slash = strrchr(path, '/');
    TEXT_COPY(name.text, slash && slash[1] ? slash + 1 : path);
    if (text_ends_with(name.text, " (deleted)"))
        *strrchr(name.text, ' ') = '\0';
    return versions_drop(name.text);
}

uint64_t program_key(const struct build *program)
{
    return hash_text(program_name(program->path).text) | 1;
}

/* Programs that run whatever they are given, so that their name says nothing of the work. */
static bool is_interpreter(struct word name)
{
    static const char *const names[] = {
        "python",   "pypy",
        "java",     "node",
        "ruby",     "perl",
        "php",      "lua",
        "luajit",   "R",
        "Rscript",  "julia",
        "octave",   "octave-cli",
        "MATLAB",   "dotnet",
        "mono",     "deno",
        "bun",      "beam.smp",
        "tclsh",    "bash",
        "sh",       "dash",
        "zsh",      "ksh",
        "csh",      "tcsh",
        "gawk",     "mawk",
        "awk",      "busybox",
        "mpirun",   "orterun",
        "prterun",  "mpiexec",
        "srun",     "mpiexec.hydra",
        "make",     "a.out",
        "root.exe", "cmsRun",
        "main",     "platform-python",
    };
    size_t length = strlen(name.text);
    while (length > 0 && isdigit((unsigned char)name.text[length - 1]))
        name.text[--length] = '\0';
    return is_among(name.text, names, ARRAY_SIZE(names));
}

/* Kubernetes makes its suffixes of these letters, so that they spell no word. */
static bool is_generated(const char *part)
{
    size_t length = strlen(part);
    return length > 0 && (!part[strspn(part, DIGITS)] ||
                          (length >= 5 && !part[strspn(part, "bcdfghjklmnpqrstvwxz2456789")]));
}

/* "shop/web-7d4b9c8f6-x2x5k" gives "shop/web". */
static struct word pod_name(const char *name)
{
    struct word out;
    TEXT_COPY(out.text, name);
    char *dash;
    for (int i = 0; i < 2 && (dash = strrchr(out.text, '-')) && is_generated(dash + 1); i++)
        *dash = '\0';
    return out;
}

/* systemd-run names a unit for one use. */
static bool is_lasting_unit(const struct job *job)
{
    return is_scheduler(job, "systemd") &&
           !(text_starts_with(job->id, "run-") && strpbrk(job->id, DIGITS));
}

static bool is_container(const struct job *job)
{
    return is_scheduler(job, "docker") || is_scheduler(job, "podman");
}

bool job_has_lasting_id(const struct job *job)
{
    static const char *const numbering[] = {"slurm",      "htcondor", "pbs",    "lsf",    "yarn",
                                            "kubernetes", "docker",   "podman", "systemd"};
    return isalpha((unsigned char)job->id[0]) && !text_starts_with(job->id, "slot") &&
           !is_among(job->scheduler, numbering, ARRAY_SIZE(numbering));
}

static void batch_name(const struct job *job, const struct build *program, struct identity *out)
{
    struct word name = program_name(program ? program->path : job->name);
    struct word script = versions_drop(job->name);
    bool needs_script =
        program && is_interpreter(name) && script.text[0] && strcmp(script.text, name.text) != 0;
    snprintf(out->name, sizeof out->name, "%s%s%s%s%s", job->user, job->user[0] ? "/" : "",
             name.text, needs_script ? "/" : "", needs_script ? script.text : "");
    text_make_printable(out->name);
    out->is_vague = is_interpreter(name) && !needs_script;
    /* A user can start any number of containers, and gets no more room by that. */
    out->is_service =
        is_container(job) && job->uid < FIRST_USER_UID && program && !is_interpreter(name);
}

bool identity_find(const struct job *job, const struct build *program, struct identity *out)
{
    *out = (struct identity){.is_service = true};
    /* Whoever runs a workload sees its functions, so only a unit, which root names, is shared. */
    uint64_t owner = 2 + (uint64_t)job->uid;
    bool is_told = true;
    if (is_lasting_unit(job)) {
        owner = 0;
        TEXT_COPY(out->name, job->id);
    } else if (is_scheduler(job, "kubernetes") && strchr(job->name, '/')) {
        TEXT_COPY(out->name, pod_name(job->name).text);
        owner = ~owner;
    } else {
        batch_name(job, program, out);
        is_told = program;
    }
    out->key = hash_bytes(out->name, strlen(out->name), owner);
    return is_told;
}

void build_describe(const struct build *build, char out[BUILD_TEXT_SIZE])
{
    text_copy(out, BUILD_TEXT_SIZE, build->build_id);
    if (!out[0] && build->modified_ns)
        snprintf(out, BUILD_TEXT_SIZE, "%" PRId64 "B@%" PRId64, build->size_bytes,
                 build->modified_ns / NS_PER_SEC);
    text_make_printable(out);
}
