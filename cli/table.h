/* The one table of commands and options. The parser, --help, the man pages, bash completion and
 * docs/commands.md are all made from it. In its texts, `backquotes` mark what is typed. */
#ifndef CLI_TABLE_H
#define CLI_TABLE_H

#include "dwstore.h"

typedef enum option_id {
    OPT_NONE = 0,
    OPT_STORE,
    OPT_FORMAT,
    OPT_OPEN_END,
    OPT_SPREADSHEET,
    OPT_HELP,
    OPT_VERSION,
    OPT_PRESET,
    OPT_DEFINITION,
    OPT_UPSTREAM,
    OPT_TABLES,
    OPT_MASK,
    OPT_TIMEZONE,
    OPT_HISTORY,
    OPT_AGAIN,
    OPT_DETACH,
    OPT_DROP,
    OPT_DRY_RUN,
    OPT_DATE,
    OPT_SOURCE,
    OPT_INPUT,
    OPT_ENCODING,
    OPT_DATE_ORDER,
    OPT_DECIMAL_COMMA,
    OPT_STRICT,
    OPT_FULL,
    OPT_REPLACE,
    OPT_REFILL,
    OPT_REJECTS,
    OPT_CLEAR,
    OPT_SCHEDULED,
    OPT_COLUMNS,
    OPT_KEY,
    OPT_DELETES,
    OPT_AS_OF,
    OPT_AT,
    OPT_KEYS,
    OPT_PARAM,
    OPT_PARTITION,
    OPT_FROM_KEY,
    OPT_THROUGH_KEY,
    OPT_FROM_DAY,
    OPT_TO_DAY,
    OPT_AGAINST,
    OPT_CHECK,
    OPT_MAX_LAG,
    OPT_LIMIT,
    OPT_FOLLOW,
    OPT_KAFKA,
    OPT_TOPIC,
    OPT_KAFKA_CONFIG,
    OPT_FROM,
    OPT_LISTEN,
    OPT_SQL,
    OPT_ON_LOAD,
    OPT_ON_FAILURE,
    OPT_DEEP,
    OPT_BEFORE,
    OPT_PART_FORMAT,
    OPT_ALL,
    OPT_UPDATE,
    OPTION_COUNT
} option_id;

typedef enum value_kind {
    VALUE_NONE = 0,
    VALUE_TEXT,
    VALUE_PATH,
    VALUE_DAY,
    VALUE_COUNT, /* a whole number above zero */
    VALUE_CHOICE
} value_kind;

typedef struct choice {
    const char *name;
    int value;
} choice;

/* Options may share a name if all or none of them take a value. */
typedef struct option {
    const char *name;
    value_kind kind;
    const char *value; /* what the help calls it */
    const char *help;  /* NULL where each command has its own */
    const choice *choices;
    bool repeats;
} option;

/* An option as one command takes it. */
typedef struct option_use {
    option_id id;
    const char *help; /* in place of the option's */
    bool required;
    option_id needs;
    option_id excludes;
} option_use;

enum { COMMAND_OPTIONS_MAX = 24, COMMAND_EXAMPLES_MAX = 4, ANY_NUMBER = INT32_MAX };

struct call;
typedef dw_status command_function(struct call *call, dw_error *err);

typedef struct command {
    const char *heading; /* set on the first command of a group */
    const char *name;    /* one word, or two */
    const char *arguments;
    size_t least, most; /* how many arguments */
    const char *summary;
    const char *details; /* paragraphs, a line each */
    option_use options[COMMAND_OPTIONS_MAX + 1];
    const char *examples[COMMAND_EXAMPLES_MAX + 1];
    bool storeless; /* the store is not opened for it */
    command_function *run;
} command;

typedef struct term {
    const char *name;
    const char *meaning;
} term;

extern const option options[OPTION_COUNT];

/* These lists, like those inside a command or an option, end with an entry of zeros. */
extern const command commands[];
extern const option_use common_options[];
extern const term environment_terms[];
extern const term exit_terms[];

extern const char program_summary[];
extern const char program_usage[];
extern const char program_details[];

#endif
