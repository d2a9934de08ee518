# shellcheck shell=bash
# Completion of perfgauge(1), for bash-completion 2. Verbs and options come from the program's own
# help. Users choose their jobs' ids, so nothing that it prints may reach `eval` or `compgen -W`.
# The helpers share the locals of _perfgauge.

# Offers the lines of its input that fit the word, each after the prefix $1, quoted for the shell.
_perfgauge_offer() {
    local line
    while IFS= read -r line; do
        [[ $line ]] || continue
        printf -v line %q "${1-}$line"
        [[ $line != "$cur"* ]] || COMPREPLY+=("$line")
    done
}

_perfgauge_offer_words() {
    _perfgauge_offer < <(printf '%s\n' "$@")
}

# A busy agent must not freeze the terminal.
_perfgauge_run() {
    LC_ALL=C ARGP_HELP_FMT=rmargin=4000 timeout 1 "$program" "$@" 2>/dev/null </dev/null
}

# _perfgauge_field FIELD VERB...: the values of a JSON field, but for those that have escapes.
_perfgauge_field() {
    _perfgauge_run "${@:2}" "${config[@]}" --json | command grep -ao "\"$1\":\"[^\"\\]*\"" |
        cut -d '"' -f 4
}

_perfgauge_verbs() {
    _perfgauge_offer < <(_perfgauge_run --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')
}

_perfgauge_jobs() {
    _perfgauge_offer "${1-}" < <(_perfgauge_field id jobs "${@:2}")
}

# _perfgauge_value OPTION PLACEHOLDER, as the help has them.
_perfgauge_value() {
    case $verb:$1=$2 in
    *=FILE) compopt -o default ;;
    *=DIR) compopt -o dirnames ;;
    *=USER) _perfgauge_offer < <(compgen -u) ;;
    *=T) _perfgauge_offer_words -10m -1h -1d -7d today yesterday now ;;
    *=D) _perfgauge_offer_words 30s 5m 10m 1h 1d ;;
    record:--job=*) _perfgauge_jobs '' --running ;;
    *:--job=*) _perfgauge_jobs ;;
    *:--pid=*) _perfgauge_offer < <(cd /proc && printf '%s\n' [0-9]*) ;;
    record:--event=*) _perfgauge_offer < <(_perfgauge_field name events; printf '%s\n' wall alloc) ;;
    *:--event=* | *:--encode=*) _perfgauge_offer < <(_perfgauge_field name events) ;;
    *:--folded-event=*) _perfgauge_offer_words alloc ;;
    *:--accept=*)
        _perfgauge_offer < <(_perfgauge_run alerts "${config[@]}" |
            sed -En 's/^Finding ([0-9]+):.*/\1/p')
        ;;
    *:--scheduler=*) _perfgauge_offer < <(_perfgauge_field scheduler jobs) ;;
    top:--by=*) _perfgauge_offer_words function class binary job label state ;;
    *:--state=*) _perfgauge_offer_words running runnable lock monitor io sleep stopped idle contended waiting all ;;
    job:--by=*) _perfgauge_offer_words function class binary ;;
    *:--by=*) _perfgauge_offer_words function binary ;;
    export:--format=*) _perfgauge_offer_words folded pprof ;;
    diff:--format=*) _perfgauge_offer_words html folded ;;
    *=[a-z]*\|*) _perfgauge_offer <<<"${2//|/$'\n'}" ;;
    esac
}

_perfgauge_argument() {
    case $verb:$cur in
    diff:job:*) _perfgauge_jobs job: ;;
    job:*) _perfgauge_jobs ;;
    history:*)
        _perfgauge_offer < <(_perfgauge_run metrics "${config[@]}" |
            sed -En 's/^  (\w+) +(count|gauge) .*/\1/p')
        ;;
    events:*) _perfgauge_offer < <(_perfgauge_field name events) ;;
    top:* | report:* | export:* | detect:* | diff:*) compopt -o default ;;
    record: | pause:) _perfgauge_options ;;
    *) [[ $cur || $verb == stop ]] || _perfgauge_options ;;
    esac
}

_perfgauge_options() {
    _perfgauge_offer < <(sed -En 's/^ +(-., )?(--[a-z-]+=?).*/\2/p' <<<"$help")
    [[ ${COMPREPLY[*]} != *= || ${#COMPREPLY[@]} != 1 ]] || compopt -o nospace
}

_perfgauge() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword split
    _init_completion -s -n : || return
    local program=${1/#\~\//$HOME/} verb=${words[1]} config=() mode=() help path='' i
    if ((cword == 1)) || [[ $verb == help ]]; then
        ((cword > 2)) || _perfgauge_verbs
        [[ $cur != -* ]] || _perfgauge_offer_words --help --version
        return 0
    fi
    for ((i = 2; i < cword; i++)); do
        case ${words[i]} in
        -c | --config) path=${words[i + 1]} ;;
        --config=*) path=${words[i]#*=} ;;
        --nagios) mode=(--nagios) ;;
        --) [[ $verb != record && $verb != pause ]] || { _perfgauge_command; return; } ;;
        esac
    done
    path=${path//[\"\'\\]/}
    [[ -z $path ]] || config=(-c "${path/#\~\//$HOME/}")

    [[ $verb == [a-z]* ]] || return 0
    help=$(_perfgauge_run "$verb" "${mode[@]}" --help)
    local line pattern='^ +((-.), )?(--[a-z-]+)=([^ ]+)'
    while IFS= read -r line; do
        if [[ $line =~ $pattern && ($prev == "${BASH_REMATCH[2]}" || $prev == "${BASH_REMATCH[3]}") ]]; then
            _perfgauge_value "${BASH_REMATCH[3]}" "${BASH_REMATCH[4]}"
            __ltrim_colon_completions "$cur"
            return 0
        fi
    done <<<"$help"
    if [[ $cur == -* ]]; then
        _perfgauge_options
    else
        _perfgauge_argument
        __ltrim_colon_completions "$cur"
    fi
}

# Hands what follows `--` to that command's own completion. COMP_WORDS is split more finely than words.
_perfgauge_command() {
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} != -- ]] || break
    done
    _command_offset $((i + 1))
}

complete -F _perfgauge perfgauge
