#include "model/label.h"

#include <ctype.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/text.h"

enum {
    HASH_LENGTH = 7, /* with its "~" */
    MIN_BINARY_LENGTH = 20,
    MIN_FUNCTION_LENGTH = 23,
};

#define OPERATOR "operator"

/* Longer signs come before their own beginnings. Those without a word are safe as they are. */
static const struct operator_sign {
    const char *sign;
    const char *word;
} operator_signs[] = {
    {"<=>", "compare"}, {"<<=", "shl="}, {">>=", "shr="},     {"->*", "arrow*"}, {"<<", "shl"},
    {">>", "shr"},      {"<=", "le"},    {">=", "ge"},        {"->", "arrow"},   {"&&", "and"},
    {"&=", "bitand="},  {"<", "less"},   {">", "greater"},    {"&", "bitand"},   {"()", NULL},
    {"[]", NULL},       {" ", NULL},     {"\"\"", "literal"},
};

static bool is_word_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || (unsigned char)letter >= 0x80;
}

/* The operator whose name starts at `at`, inside `name`, or NULL. */
static const struct operator_sign *operator_at(const char *name, const char *at)
{
    if (*at != 'o' || !text_starts_with(at, OPERATOR) || (at > name && is_word_letter(at[-1])))
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(operator_signs); i++)
        if (text_starts_with(at + strlen(OPERATOR), operator_signs[i].sign))
            return &operator_signs[i];
    return NULL;
}

/* Steps over one byte, or over a whole sign that only looks as if it held a bracket. */
static const char *token_end(const char *name, const char *at)
{
    const struct operator_sign *found = operator_at(name, at);
    if (found)
        return at + strlen(OPERATOR) + strlen(found->sign);
    return at + (text_starts_with(at, "->") ? 2 : 1);
}

/* Steps over one token or a whole bracketed group. A group that never closes takes the rest. */
static const char *piece_end(const char *name, const char *at)
{
    for (int depth = 0; *at;) {
        if (strchr("(<[{", *at))
            depth++;
        else if (strchr(")>]}", *at))
            depth--;
        at = token_end(name, at);
        if (depth <= 0)
            break;
    }
    return at;
}

/* Spelling: any bytes to safe ASCII. */

struct speller {
    char *out;
    size_t room;
    size_t length;    /* of the whole spelling, whether it fits or not */
    size_t gap_start; /* the letters from here to gap_end are left out */
    size_t gap_end;
    size_t written;
};

static void speller_put(struct speller *speller, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++, speller->length++) {
        bool is_in_gap =
            speller->length >= speller->gap_start && speller->length < speller->gap_end;
        if (!is_in_gap && speller->written < speller->room)
            speller->out[speller->written++] = text[i];
    }
}

static void speller_put_text(struct speller *speller, const char *text)
{
    speller_put(speller, text, strlen(text));
}

static void spell_foreign(struct speller *speller, uint32_t code)
{
    static const char latin[] = "AAAAAAACEEEEIIIIDNOOOOOxOUUUUYTsaaaaaaaceeeeiiiidnooooo/ouuuuyty";
    static const char *const greek[] = {
        "alpha", "beta",   "gamma",   "delta", "epsilon", "zeta",    "eta",  "theta", "iota",
        "kappa", "lambda", "mu",      "nu",    "xi",      "omicron", "pi",   "rho",   "sigma",
        "sigma", "tau",    "upsilon", "phi",   "chi",     "psi",     "omega"};
    char text[16];
    if (code == 0xdf) {
        TEXT_COPY(text, "ss");
    } else if (code >= 0xc0 && code <= 0xff) {
        snprintf(text, sizeof text, "%c", latin[code - 0xc0]);
    } else if (code >= 0x3b1 && code <= 0x3c9) {
        TEXT_COPY(text, greek[code - 0x3b1]);
    } else if (code >= 0x391 && code <= 0x3a9) {
        TEXT_COPY(text, greek[code - 0x391]);
        text[0] = (char)toupper((unsigned char)text[0]);
    } else {
        snprintf(text, sizeof text, "U+%04X", code);
    }
    speller_put_text(speller, text);
}

static void spell_ascii(struct speller *speller, char letter)
{
    static const char unsafe[] = "<>&\"'\\";
    static const char *const stand_ins[] = {"{", "}", "@", "`", "`", "/"};
    const char *found = strchr(unsafe, letter);
    if (found)
        speller_put_text(speller, stand_ins[found - unsafe]);
    else
        speller_put(speller, letter >= ' ' && letter <= '~' ? &letter : "?", 1);
}

/* Spells what starts at `at`, and returns its length in the name. */
static size_t spell_token(struct speller *speller, const char *name, const char *at)
{
    const struct operator_sign *found = operator_at(name, at);
    if (found && found->word) {
        speller_put_text(speller, OPERATOR " ");
        speller_put_text(speller, found->word);
        return strlen(OPERATOR) + strlen(found->sign);
    }
    uint32_t code;
    size_t length = text_decode_utf8(at, &code);
    if (length > 1)
        spell_foreign(speller, code);
    else
        spell_ascii(speller, *at);
    return MAX(length, 1);
}

static void spell(struct speller *speller, const char *name)
{
    for (const char *at = name; *at;)
        at += spell_token(speller, name, at);
    speller->out[speller->written] = '\0';
}

/* `room` leaves out the NUL. Returns false if the spelling is too long. */
static bool spell_whole(const char *name, char *out, size_t room)
{
    struct speller speller = {.out = out, .room = room};
    spell(&speller, name);
    return speller.length <= room;
}

static void spell_without_middle(const char *name, char *out, size_t room)
{
    struct speller whole = {.out = out, .room = room};
    spell(&whole, name);
    if (whole.length <= room)
        return;
    size_t head = room / 2;
    struct speller ends = {
        .out = out, .room = room, .gap_start = head, .gap_end = head + whole.length - room};
    spell(&ends, name);
    memset(out + head - 1, '.', 2);
}

/* Shortening. Each step edits a copy of the name in place. */

static const char *qualifiers_end(const char *at)
{
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    for (size_t i = 0; i < ARRAY_SIZE(qualifiers); i++)
        if (text_starts_with(at, qualifiers[i]))
            at += strlen(qualifiers[i]);
    return at;
}

/* Other round brackets are "(anonymous namespace)" and Go's "main.(*T).f". */
static bool starts_parameters(const char *name, const char *at)
{
    return *at == '(' && at > name && !strchr(" :.", at[-1]);
}

/* Only a template has its return type in its name. */
static void drop_return_type(char *name)
{
    const char *start = name;
    const char *after_space = name;
    for (const char *at = name; *at && !starts_parameters(name, at); at = piece_end(name, at)) {
        if (*at == '<' || operator_at(name, at))
            start = after_space;
        if (operator_at(name, at))
            break;
        if (*at == ' ')
            after_space = at + 1;
    }
    text_cut(name, start);
}

/* Also drops what says as little: qualifiers, compiler notes, a lambda's call operator. */
static void drop_parameters(char *name)
{
    drop_return_type(name);
    for (char *at = name; *at;) {
        if (starts_parameters(name, at))
            text_cut(at, qualifiers_end(piece_end(name, at)));
        else if (text_starts_with(at, " [clone ") || text_starts_with(at, "[abi:"))
            text_cut(at, piece_end(name, at + (*at == ' ')));
        else if (text_starts_with(at, "::operator()") && at > name && at[-1] == '}')
            text_cut(at, qualifiers_end(at + strlen("::operator()")));
        else if (text_starts_with(at, "{lambda("))
            at += strlen("{lambda");
        else
            at += piece_end(name, at) - at;
    }
}

/* Rust's "<Type as Trait>::f" becomes "Type::f". */
static void drop_trait(char *name)
{
    const char *end = piece_end(name, name);
    if (*name != '<' || !text_starts_with(end, "::"))
        return;
    char *at = name + 1;
    while (at < end - 1 && !text_starts_with(at, " as "))
        at += piece_end(name, at) - at;
    if (at < end)
        text_cut(at, end);
    text_cut(name, name + 1);
}

static void drop_template_arguments(char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    drop_trait(name);
    for (char *at = name; *at;) {
        size_t lead = text_starts_with(at, "::<") ? 2 : text_starts_with(at, " <");
        /* Java's constructor is "Class.<init>". */
        if (at[lead] == '<' && at > name && at[-1] != '.')
            text_cut(at, piece_end(name, at + lead));
        else if (text_starts_with(at, anonymous))
            text_cut(at, at + strlen(anonymous));
        else
            at += piece_end(name, at) - at;
    }
}

void label_strip(char *function)
{
    drop_parameters(function);
    drop_template_arguments(function);
}

/* Lambdas, closures, operators and the compiler's clones mean nothing without what holds them. */
static bool stands_alone(const char *name)
{
    static const char *const dependants[] = {OPERATOR,  "cold",     "isra",  "part.", "constprop",
                                             "_omp_fn", "lto_priv", "llvm.", "func",  "lambda"};
    for (size_t i = 0; i < ARRAY_SIZE(dependants); i++)
        if (text_starts_with(name, dependants[i]) &&
            !islower((unsigned char)name[strlen(dependants[i])]))
            return false;
    bool is_rust_hash = name[0] == 'h' && strspn(name + 1, "0123456789abcdef") == 16;
    bool is_name = *name == '~' || (is_word_letter(*name) && !isdigit((unsigned char)*name));
    return is_name && !is_rust_hash;
}

/* The name without its outermost scope, or NULL if it has none to spare. */
static const char *inner_scope(const char *name)
{
    for (const char *at = name; *at; at = piece_end(name, at)) {
        if (operator_at(name, at))
            return NULL;
        size_t separator = text_starts_with(at, "::") ? 2 : *at == '.' || *at == '/';
        /* A Java method such as "run" says nothing without its class. */
        if (*at == '.' && isupper((unsigned char)*name) && !strchr(at + 1, '.'))
            return NULL;
        if (separator && stands_alone(at + separator))
            return at + separator;
    }
    return NULL;
}

static void spell_shortened(const char *function, char *out, size_t room)
{
    char name[PROFILE_MAX_NAME + 1];
    TEXT_COPY(name, function);
    drop_parameters(name);
    if (*name && spell_whole(name, out, room))
        return;
    drop_template_arguments(name);
    const char *rest = *name ? name : function;
    /* No character shrinks to less than half, so a longer rest is not worth spelling. */
    while (strlen(rest) > 2 * room || !spell_whole(rest, out, room)) {
        const char *inner = inner_scope(rest);
        if (!inner) {
            spell_without_middle(rest, out, room);
            return;
        }
        rest = inner;
    }
}

static void append_hash(char *label, const char *name)
{
    static const char digits[] = "0123456789abcdefghjkmnpqrstvwxyz";
    uint64_t hash = hash_text(name);
    char *next = label + strlen(label);
    *next++ = '~';
    for (int i = 1; i < HASH_LENGTH; i++, hash >>= 5)
        *next++ = digits[hash & 31];
    *next = '\0';
}

static bool copy_unchanged(const char *name, char *out, size_t size)
{
    return spell_whole(name, out, size - 1) && strcmp(name, out) == 0;
}

void label_function(const char *function, char *out, size_t size)
{
    if (copy_unchanged(function, out, size))
        return;
    size_t room = size - 1 - HASH_LENGTH;
    if (!spell_whole(function, out, room))
        spell_shortened(function, out, room);
    append_hash(out, function);
}

static void label_binary(const char *binary, char *out, size_t size)
{
    if (copy_unchanged(binary, out, size))
        return;
    spell_without_middle(binary, out, size - 1 - HASH_LENGTH);
    append_hash(out, binary);
}

void label_frame(struct frame frame, char out[LABEL_SIZE])
{
    if (*frame.binary == '\0') {
        label_function(frame.function, out, LABEL_SIZE);
        return;
    }
    bool has_brackets = *frame.binary == '[' && text_ends_with(frame.binary, "]");
    size_t room = LABEL_SIZE - 1 - strlen(has_brackets ? " " : " []");
    size_t wanted = MAX(strlen(frame.function), MIN_FUNCTION_LENGTH);
    char binary[LABEL_SIZE];
    label_binary(frame.binary, binary, room - MIN(wanted, room - MIN_BINARY_LENGTH) + 1);
    label_function(frame.function, out, room - strlen(binary) + 1);
    size_t length = strlen(out);
    snprintf(out + length, LABEL_SIZE - length, has_brackets ? " %s" : " [%s]", binary);
}

void label_text(const char *text, char *out, size_t size)
{
    spell_without_middle(text, out, size - 1);
}
