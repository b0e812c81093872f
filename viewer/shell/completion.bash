# Completion for mpitrace's commands. Options and their values are read from each command's --help.
# shellcheck shell=bash

# Prints a line for each option of the help text on standard input: its name, the word that stands
# for its value, and the choices that its description lists as a table.
_mpitrace_options() {
    awk '
        /^ +-/ {
            columns = split($0, column, /  +/)
            names = split(column[2], name, /, /)
            value = ""
            for (i = names; i >= 1; i--) {
                split(name[i], word, " ")
                if (word[1] ~ /^--/) value = word[2]
                printf "\n%s %s", word[1], value
            }
            if (columns > 3) printf " %s", column[3]
        }
        /^      +[a-z]+  / { printf " %s", $1 }
        END { print "" }'
}

_mpitrace_sections() {
    echo all
    if [[ " ${COMP_WORDS[*]} " == *" --compare "* ]]; then
        tr -s '\n ' ' ' | sed -E 's/.* its sections are ([^-]*) and ([a-z_]+).*/\1 \2/; s/,//g'
    elif [[ " ${COMP_WORDS[*]} " == *" --jobs "* ]]; then
        tr -s '\n ' ' ' | sed -E 's/.* then takes ([^-]*) and ([a-z_]+).*/\1 \2/; s/,//g'
    else
        sed -n '/^sections:/,/^$/s/^  \([a-z_]*\) .*/\1/p'
    fi
}

# _mpitrace_offer CHOICES WORD [PREFIX]
_mpitrace_offer() {
    mapfile -t COMPREPLY < <(compgen -P "${3-}" -W "$1" -- "$2")
}

# Runs a command as it was typed, where its path may start with ~ or a variable.
_mpitrace_help() {
    local command=${1/#\~\//$HOME/} variable='^\$\{?([A-Za-z_][A-Za-z0-9_]*)\}?(/.*)'
    [[ ! $command =~ $variable ]] || command=${!BASH_REMATCH[1]-}${BASH_REMATCH[2]}
    "$command" --help 2>/dev/null
}

_mpitrace() {
    local word=$2 help name value choices option='' last_option='' i
    local -A value_of=() choices_of=()
    COMPREPLY=()
    if ! help=$(_mpitrace_help "$1"); then
        compopt -o default
        return 0
    fi
    while read -r name value choices; do
        [[ $name ]] && value_of[$name]=$value choices_of[$name]=$choices
    done < <(_mpitrace_options <<<"$help")

    # Finds the option whose value is being typed. bash makes three words of --option=value, and of
    # a value such as perf::CYCLES.
    for ((i = 1; i < COMP_CWORD; i++)); do
        name=${COMP_WORDS[i]}
        if [[ $name == = ]]; then
            [[ $option ]] || option=${COMP_WORDS[i - 1]}
        elif [[ $name =~ ^:+$ ]]; then
            option=$last_option
        elif [[ $option ]]; then
            last_option=$option option=''
        elif [[ $name == -* ]]; then
            [[ ${value_of[$name]-} != [^[]* ]] || option=$name
        elif [[ ${1##*/} == mpitrace && ! $name =~ ^[0-9]+$ ]]; then
            compopt -o default # the program's own arguments
            return 0
        else
            last_option=''
        fi
    done

    if [[ $option == --section ]]; then
        _mpitrace_offer "$(_mpitrace_sections <<<"$help")" "${word##*,}" "${word%"${word##*,}"}"
    elif [[ $option ]]; then
        value=${value_of[$option]-}
        case $value in
        DIR) compopt -o dirnames ;;
        FILE* | PATH*) compopt -o default ;;
        TIME\|*) _mpitrace_offer "${value#*|}" "$word" ;;
        *\|*) _mpitrace_offer "${value//|/ }" "$word" ;;
        *) _mpitrace_offer "${choices_of[$option]-}" "$word" ;;
        esac
    elif [[ $word == -* ]]; then
        _mpitrace_offer "${!value_of[*]}" "$word"
    elif [[ ${1##*/} == mpitrace && $word && $word != */* ]]; then
        compopt -o default
        mapfile -t COMPREPLY < <(compgen -c -- "$word")
    else
        compopt -o default
    fi
}

complete -F _mpitrace mpitrace mpitrace-export mpitrace-merge mpitrace-report mpitrace-view
