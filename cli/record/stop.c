#include <pwd.h>

#include "base/text.h"
#include "cli/record/sign.h"
#include "cli/shared/layout.h"
#include "cli/shared/verb.h"

enum {
    OPTION_USER = 0x100
};

struct arguments {
    const char *name;
    uid_t user;
};

static uid_t user_parse(const struct argp_state *state, const char *text)
{
    const struct passwd *entry = getpwnam(text);
    uint64_t number = 0;
    if (!entry && (text_parse_u64(text, &number) < 0 || number >= SIGN_ANY_USER))
        argp_error(state, "there is no user \"%s\"", text);
    return entry ? entry->pw_uid : (uid_t)number;
}

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == OPTION_USER)
        arguments->user = user_parse(state, argument);
    else if (key == ARGP_KEY_ARG && !arguments->name)
        arguments->name = argument;
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "give the name of a recording, as in `perfgauge record --name NAME`");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"user", OPTION_USER, "USER", 0, "For root: whose recording, if several have the name",
             0},
            {0},
        },
    .parser = option_parse,
    .args_doc = "NAME",
    .doc = "End a recording on this node, while its program runs on.\v"
           "This returns once the file is written. Users can end their own recordings, and root "
           "anyone's. The exit status is 4 if there is none of that name.",
};

int verb_stop(int argc, char **argv)
{
    struct arguments arguments = {.user = geteuid() == 0 ? SIGN_ANY_USER : geteuid()};
    struct common_options common = verb_parse(&parser, argc, argv, &arguments);
    CLEANUP(json_decref) json_t *outcome = NULL;
    struct error err;
    int status = sign_stop(arguments.name, arguments.user, &outcome, &err);
    if (status == 0 && json_object_get(outcome, "error"))
        status = error_set(&err, -EIO, "the recording failed: %s", json_get_text(outcome, "error"));
    if (status < 0)
        return verb_fail(status, &err);
    if (common.is_json)
        return verb_finish(verb_print_json(TAKE(outcome)));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    show_labelled(&text, "", 0, 0, "Stopped %s: %s samples are in %s", arguments.name,
                  show_number(json_get_number(outcome, "samples")).text,
                  json_get_text(outcome, "file"));
    return verb_finish(verb_print(&text));
}
