/* What a dump's statements have said so far. Only this folder includes this. */
#ifndef READ_MYSQLDUMP_SCRIPT_H
#define READ_MYSQLDUMP_SCRIPT_H

#include "read/mysqldump/dump.h"

/* What a whole dump ends, once it has begun it. */
enum opened {
    OPENED_HEADER = 1,      /* mysqldump's header, by its last line */
    OPENED_SETTINGS = 2,    /* the session's settings are saved, and later restored */
    OPENED_TRANSACTION = 4, /* by COMMIT */
    OPENED_CHECKS = 8,      /* Navicat turns the checks of foreign keys off, and at its end on */
};

struct script {
    dw_error *err; /* of the call at hand */
    struct arena arena;
    struct script_syntax syntax;
    const struct charset *names; /* of SET NAMES, to which the character set returns */
    bool reencoded;              /* see struct dump_insert; the character set then stays UTF-8 */
    struct dump_zone zone;
    const char *database;
    unsigned opened;
    bool filtered;     /* it was made with --where */
    bool from_navicat; /* of version 12 or later; earlier ones leave the checks off */

    struct buf tables;       /* of struct dump_table * */
    struct dump_table *last; /* the one that was last looked for */
    size_t insert_count;
    struct buf zones; /* of struct zone *, to be closed */
    struct converters converters;
    struct buf literal, converted; /* scratch */
};

/* statements.c. The lexer stands on the first word of a statement that is whole and no INSERT. */
void script_statement(struct script *script, struct lexer *lexer);
void script_comment(struct script *script, struct bytes comment);

/* Fails the script unless all that it has opened is ended. */
void script_check_whole(struct script *script);

/* Takes a name, quoted or not, as UTF-8 with a final NUL; it lasts until the next call. NULL if the
 * lexer stands on none, or after a failure. */
const char *script_take_name(struct script *script, struct lexer *lexer);

/* tables.c. The lexer stands on the word after TABLE. */
void tables_create(struct script *script, struct lexer *lexer);
void tables_alter(struct script *script, struct lexer *lexer);
void tables_drop(struct script *script, struct lexer *lexer);

/* The form of the INSERT whose head, through VALUES, is `head`; NULL after a failure. The lexer
 * stands on its first word. `script->last` is then its table. */
const struct dump_insert *tables_insert(struct script *script, struct lexer *lexer,
                                        struct bytes head);

#define DUMP_IS_CUT "the dump is cut short"

#endif
