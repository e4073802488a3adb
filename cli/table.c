#include "cli.h"

/* The program that writes the manual links this table without the commands. */
#ifdef TABLE_ONLY
#define RUN(function) .run = NULL
#else
#define RUN(function) .run = (function)
#endif

/* clang-format off */

const char program_summary[] = "a data warehouse in one folder";

const char program_usage[] = "dwctl [--store DIR] COMMAND [ARGUMENT...] [OPTION...]";

const char program_details[] =
    "dwctl turns a database's change events into tables with history, a partition a day.\n"
    "Options may stand before or after arguments, as `--name VALUE` or `--name=VALUE`; `--` ends "
    "them. A DAY is written `2020-06-14`. Rows and reports go to standard output, messages and "
    "progress to standard error. Every command but `compact` works beside the daemon and beside "
    "other commands: readers never wait, and writers take turns.";

const term environment_terms[] = {
    {"DW_STORE", "the store's folder, unless `--store` is given"},
    {"DW_MASK_KEY", "the secret of `hmac-sha256` masks"},
    {"DW_PASSWORD", "the password of an upstream database"},
    {"DW_TOKEN", "the bearer token that `serve --listen` asks of its clients"},
    {0},
};

const term exit_terms[] = {
    {"0", "done"},
    {"1", "`get` or `history` found nothing, `diff` found a difference, or `status --check` found trouble"},
    {"2", "a wrong call or definition"},
    {"3", "bad input data"},
    {"4", "a store or I/O failure, or a failed `verify`"},
    {0},
};

static const choice formats[] = {
    {"table", DW_FORMAT_TABLE}, {"jsonl", DW_FORMAT_JSONL}, {"json", DW_FORMAT_JSON},
    {"csv", DW_FORMAT_CSV}, {"tsv", DW_FORMAT_TSV}, {"parquet", DW_FORMAT_PARQUET},
    {"xlsx", DW_FORMAT_XLSX}, {0},
};
static const choice part_formats[] = {
    {"hive", DW_FORMAT_HIVE}, {"csv", DW_FORMAT_CSV}, {"parquet", DW_FORMAT_PARQUET},
    {"sqlite", DW_FORMAT_SQLITE}, {"events", DW_FORMAT_EVENTS}, {0},
};
static const choice inputs[] = {
    {"events", DW_INPUT_EVENTS}, {"csv", DW_INPUT_CSV}, {"tsv", DW_INPUT_TSV},
    {"hive", DW_INPUT_HIVE}, {"jsonl", DW_INPUT_JSONL}, {"sql", DW_INPUT_SQL}, {0},
};
static const choice date_orders[] = {
    {"ymd", DW_DATES_YMD}, {"dmy", DW_DATES_DMY}, {"mdy", DW_DATES_MDY}, {0},
};
static const choice deletes[] = {{"ignore", false}, {"apply", true}, {0}};

#define FLAG(name_, ...) {.name = "--" name_, .help = __VA_ARGS__}
#define VALUE(name_, kind_, value_, ...) \
    {.name = "--" name_, .kind = VALUE_##kind_, .value = value_, .help = __VA_ARGS__}

const option options[OPTION_COUNT] = {
    [OPT_STORE] = VALUE("store", PATH, "DIR",
        "the store's folder; default: `$DW_STORE`, then `./warehouse`"),
    [OPT_FORMAT] = VALUE("format", CHOICE, "FORMAT",
        "how rows are printed; default: `table` at a terminal, `jsonl` elsewhere",
        .choices = formats),
    [OPT_OPEN_END] = VALUE("open-end", DAY, "DAY",
        "print this day in place of `9999-99-99`, for tools that need a real date"),
    [OPT_SPREADSHEET] = FLAG("spreadsheet",
        "in CSV and TSV, keep a value such as `=1+1` text when a spreadsheet opens it; "
        "`--format xlsx` also keeps `0701` and long ids"),
    [OPT_HELP] = FLAG("help", "explain the command"),
    [OPT_VERSION] = FLAG("version", "print the version"),
    [OPT_PRESET] = VALUE("preset", TEXT, "NAME", "use a built-in definition: `gmall`"),
    [OPT_DEFINITION] = VALUE("definition", PATH, "FILE",
        "use this definition; `-` is standard input"),
    [OPT_UPSTREAM] = VALUE("upstream", TEXT, "URL",
        "draft the definition from this database, such as `mysql://reader@db1/shop`"),
    [OPT_TABLES] = VALUE("tables", TEXT, "LIST", "only these of its tables, such as `users,order_*`"),
    [OPT_MASK] = VALUE("mask", TEXT, "LIST",
        "mask these of its columns with `hmac-sha256`, such as `users.phone,*.email`"),
    [OPT_TIMEZONE] = VALUE("timezone", TEXT, "ZONE",
        "where the warehouse's days end, such as `Asia/Shanghai`; default: UTC"),
    [OPT_HISTORY] = FLAG("history", "on a first sync, rebuild the past from the server's binlogs"),
    [OPT_AGAIN] = VALUE("again", TEXT, "TABLE",
        "read these tables again, and store what differs; `*` stands for any text"),
    [OPT_DETACH] = VALUE("detach", TEXT, "UPSTREAM",
        "drop the slot and the publication that the store has made there"),
    [OPT_DROP] = FLAG("drop", "delete the columns, tables and sources that the file leaves out"),
    [OPT_DRY_RUN] = FLAG("dry-run", "print the report and change nothing"),
    [OPT_DATE] = VALUE("date", DAY, "DAY", NULL),
    [OPT_SOURCE] = VALUE("source", TEXT, "SOURCE", "read plain rows, not events, into this source"),
    [OPT_INPUT] = VALUE("input", CHOICE, "KIND",
        "what the files hold, where their names do not say", .choices = inputs),
    [OPT_ENCODING] = VALUE("encoding", TEXT, "NAME",
        "the files' encoding, by any name that `iconv -l` lists; default: UTF-8"),
    [OPT_DATE_ORDER] = VALUE("date-order", CHOICE, "ORDER",
        "how to read a date such as `04/06/2020`", .choices = date_orders),
    [OPT_DECIMAL_COMMA] = FLAG("decimal-comma", "read `16,20` as 16.20"),
    [OPT_STRICT] = FLAG("strict", "if anything is rejected, store nothing and exit 3"),
    [OPT_FULL] = FLAG("full",
        "the rows are the whole table, so loading the day deletes the keys missing from them; "
        "needs `\"deletes\": \"apply\"` on the source"),
    [OPT_REPLACE] = FLAG("replace",
        "first remove the day's plain rows and their `--full`; change events stay"),
    [OPT_REFILL] = FLAG("refill",
        "events that are stored already gain the columns that were declared since"),
    [OPT_CLEAR] = FLAG("clear",
        "end the troubles that rejects and drift have raised so far; the list stays"),
    [OPT_REJECTS] = VALUE("rejects", PATH, "FILE",
        "append rejected lines to this file, unmasked, to be mended and ingested again"),
    [OPT_SCHEDULED] = FLAG("scheduled",
        "do nothing while a rollback has paused the schedule; for the daemon and for cron"),
    [OPT_COLUMNS] = VALUE("columns", TEXT, "A,B", "the columns to keep"),
    [OPT_KEY] = VALUE("key", TEXT, "A,B", "those of them that identify a row; default: `id`"),
    [OPT_DELETES] = VALUE("deletes", CHOICE, "RULE",
        "what an upstream delete does; default: `ignore`", .choices = deletes),
    [OPT_AS_OF] = VALUE("as-of", DAY, "DAY", "answer as of the end of this day"),
    [OPT_AT] = VALUE("at", TEXT, "TIME",
        "answer as of this moment, in the warehouse's zone unless it has an offset; also on days "
        "not loaded yet"),
    [OPT_KEYS] = VALUE("keys", PATH, "FILE",
        "look up every line of this file in place of KEY; `-` is standard input"),
    [OPT_PARAM] = VALUE("param", TEXT, "NAME=VALUE", "give `:NAME` this value, as text",
        .repeats = true),
    [OPT_PARTITION] = VALUE("partition", DAY, "DAY",
        "only this partition; `9999-99-99` is the open one"),
    [OPT_FROM_KEY] = VALUE("from-key", TEXT, "VALUE",
        "start at this key, a column at a time", .repeats = true),
    [OPT_THROUGH_KEY] = VALUE("through-key", TEXT, "VALUE",
        "end with the keys that start so, a column at a time", .repeats = true),
    [OPT_FROM_DAY] = VALUE("from", DAY, "DAY", "the day of the old rows"),
    [OPT_TO_DAY] = VALUE("to", DAY, "DAY", "the day of the new rows"),
    [OPT_AGAINST] = VALUE("against", PATH, "FILE",
        "take the new rows from this dump of the whole table; `-` is standard input"),
    [OPT_CHECK] = FLAG("check", "print only what needs attention, and exit 1 if anything does"),
    [OPT_MAX_LAG] = VALUE("max-lag", COUNT, "SECONDS",
        "with `--check`, a newest event older than this is trouble"),
    [OPT_LIMIT] = VALUE("limit", COUNT, "N", "only the newest N"),
    [OPT_FOLLOW] = VALUE("follow", PATH, "PATH",
        "read a growing file, or every file in a folder and below it", .repeats = true),
    [OPT_KAFKA] = VALUE("kafka", TEXT, "BROKERS", "read from Kafka: `host:port`, comma-separated"),
    [OPT_TOPIC] = VALUE("topic", TEXT, "TOPIC", "read every partition of this topic",
        .repeats = true),
    [OPT_KAFKA_CONFIG] = VALUE("kafka-config", PATH, "FILE",
        "librdkafka properties, such as those of SASL and TLS"),
    [OPT_FROM] = VALUE("from", TEXT, "WHERE",
        "start at `beginning`, `end` or a time, whatever offsets are stored"),
    [OPT_LISTEN] = VALUE("listen", TEXT, "[HOST:]PORT",
        "serve lookups, metrics and a status page over HTTP; a HOST other than loopback, the "
        "default, needs `DW_TOKEN`"),
    [OPT_SQL] = FLAG("sql", "also answer SQL statements, which lets clients list whole tables"),
    [OPT_ON_LOAD] = VALUE("on-load", TEXT, "CMD", "run this shell command after a load"),
    [OPT_ON_FAILURE] = VALUE("on-failure", TEXT, "CMD",
        "run this shell command after a failed load"),
    [OPT_DEEP] = FLAG("deep", "also fold the unsealed days again, and compare"),
    [OPT_BEFORE] = VALUE("before", DAY, "DAY", "the first day to keep"),
    [OPT_PART_FORMAT] = VALUE("format", CHOICE, "FORMAT", "the files' format; default: `hive`",
        .choices = part_formats),
    [OPT_ALL] = FLAG("all", "every table, view and live table, in place of TABLE"),
    [OPT_UPDATE] = FLAG("update", "bring an earlier export up to date"),
};

#define USE(...) {.id = __VA_ARGS__}
#define READING_OPTIONS USE(OPT_ENCODING), USE(OPT_DATE_ORDER), USE(OPT_DECIMAL_COMMA)
#define INGEST_OPTIONS \
    USE(OPT_STRICT), USE(OPT_DRY_RUN), USE(OPT_REJECTS), USE(OPT_FULL), USE(OPT_REPLACE), \
    USE(OPT_REFILL), USE(OPT_INPUT), READING_OPTIONS
#define USE_AT USE(OPT_AT, .excludes = OPT_DATE, .help = "for plain rows, in place of `--date`: " \
    "the moment at which they were read, so that later changes come after them")

const option_use common_options[] = {
    USE(OPT_STORE), USE(OPT_FORMAT), USE(OPT_OPEN_END), USE(OPT_SPREADSHEET), USE(OPT_HELP),
    USE(OPT_VERSION), {0},
};

const command commands[] = {
    {
        .heading = "Define",
        .name = "init", RUN(cmd_init), .storeless = true,
        .summary = "create a store",
        .details = "Creates a store from a database's catalog, a JSON definition or a built-in "
            "preset. It never "
            "overwrites a store. A new folder is private to its owner; in one that exists, "
            "the data is open to owner and group only.",
        .options = {
            USE(OPT_UPSTREAM, .excludes = OPT_PRESET), USE(OPT_TABLES, .needs = OPT_UPSTREAM),
            USE(OPT_MASK, .needs = OPT_UPSTREAM), USE(OPT_TIMEZONE, .needs = OPT_UPSTREAM),
            USE(OPT_PRESET, .excludes = OPT_DEFINITION), USE(OPT_DEFINITION, .excludes = OPT_UPSTREAM),
        },
        .examples = {"dwctl init --upstream mysql://reader@db1/shop --timezone Asia/Shanghai",
                     "dwctl init --preset gmall", "dwctl init --definition warehouse.json"},
    },
    {
        .name = "infer", RUN(cmd_infer), .storeless = true,
        .arguments = "FILE...", .least = 1, .most = ANY_NUMBER,
        .summary = "draft a definition from sample files or a database",
        .details = "Prints a definition, with a source and a zipper table for each upstream "
            "table, that takes the files without a reject. Standard error says what to check in "
            "it. Files hold events, unless `--input` or the extension `.csv`, `.tsv` or `.sql` "
            "says otherwise. A folder stands for its files.\n"
            "Given a database's URL in place of files, it drafts from the server's catalog, as "
            "`init --upstream` does. `--tables`, `--mask` and `--timezone` are for that alone.",
        .options = {USE(OPT_INPUT), READING_OPTIONS, USE(OPT_TABLES), USE(OPT_MASK), USE(OPT_TIMEZONE)},
        .examples = {"dwctl infer shop.jsonl > warehouse.json",
                     "dwctl infer mysql://reader@db1/shop --mask '*.phone' > warehouse.json"},
    },
    {
        .name = "definition", RUN(cmd_definition),
        .summary = "print the definition",
        .details = "Prints the definition as it was given, to be edited and passed to `apply`.",
        .examples = {"dwctl definition > warehouse.json"},
    },
    {
        .name = "apply", RUN(cmd_apply),
        .arguments = "FILE", .least = 1, .most = 1,
        .summary = "change the definition",
        .details = "Replaces the definition in one transaction, and prints a row for each change. "
            "`-` is standard input. A new table, or one whose rules changed, is built by the next "
            "`load`. A change of key, time zone or mask is refused, and so is a change of type "
            "that is not a widening.",
        .options = {USE(OPT_DRY_RUN), USE(OPT_DROP)},
        .examples = {"dwctl apply warehouse.json --dry-run"},
    },
    {
        .name = "route add", RUN(cmd_route_add),
        .arguments = "SOURCE_TABLE SINK_TABLE", .least = 2, .most = 2,
        .summary = "feed a live table from an upstream table",
        .details = "From the next event on, the latest row of each key of the upstream table "
            "SOURCE_TABLE is kept in `live.SINK_TABLE`, with no load. Older rows arrive with a "
            "replay or a bootstrap. A route to the same SINK_TABLE is replaced.",
        .options = {USE(OPT_COLUMNS, .required = true), USE(OPT_KEY), USE(OPT_DELETES)},
        .examples = {"dwctl route add base_trademark brands --columns id,tm_name"},
    },
    {
        .name = "route rm", RUN(cmd_route_rm),
        .arguments = "SINK_TABLE", .least = 1, .most = 1,
        .summary = "stop feeding a live table",
        .details = "Removes the route. The live table keeps its rows.",
        .examples = {"dwctl route rm brands"},
    },
    {
        .name = "route ls", RUN(cmd_route_ls),
        .summary = "list the routes",
        .details = "Prints a row for each route, whether `route add` or a change event made it.",
        .examples = {"dwctl route ls"},
    },
    {
        .heading = "Fill",
        .name = "ingest", RUN(cmd_ingest),
        .arguments = "[FILE...]", .most = ANY_NUMBER,
        .summary = "store change events or plain rows",
        .details = "Reads Maxwell, Debezium and Canal events, one a line, into the sources and "
            "live tables. With `--source` it reads plain rows, of the kind that each file's "
            "extension names. The rows of a `.sql` file from mysqldump go where events would. "
            "No file, or `-`, is standard input; a folder stands for its files; "
            "any file may be gzip.\n"
            "A replayed event changes nothing. A bad line is rejected and stops nothing; the exit "
            "status is 3 if every event was rejected. From a pipe, what has arrived is committed "
            "within a second.",
        .options = {
            USE(OPT_DATE, .help = "the day of every event, whatever its time; plain rows need it or `--at`"),
            USE_AT, USE(OPT_SOURCE), INGEST_OPTIONS,
        },
        .examples = {"dwctl ingest shop.jsonl",
                     "dwctl ingest --source ods_user_info --date 2020-06-17 users.csv"},
    },
    {
        .name = "sync", RUN(cmd_sync), .storeless = true,
        .summary = "read what is new in the upstream databases",
        .details = "Reads each table that is new to the store from one snapshot, and the log up to "
            "where it ended when the command began. After a kill it loses no change and doubles "
            "none. A running daemon steps aside meanwhile.\n"
            "After a gap in the log, `--again '*'` starts from a new snapshot, and keeps the "
            "history.",
        .options = {
            USE(OPT_HISTORY, .excludes = OPT_DETACH), USE(OPT_AGAIN, .excludes = OPT_DETACH),
            USE(OPT_DRY_RUN, .needs = OPT_AGAIN,
                .help = "print what differs, store none of it, and exit 1 if anything does"),
            USE(OPT_DETACH),
        },
        .examples = {"dwctl sync --history", "dwctl sync --again users --dry-run"},
    },
    {
        .name = "load", RUN(cmd_load),
        .summary = "bring every table up to a day",
        .details = "First restates the loaded days whose events have changed since, then loads "
            "each missing day in order. A day is one transaction, and so is a whole restatement. "
            "Run again, it does nothing.",
        .options = {
            USE(OPT_DATE, .help = "the last day to load, today at most; default: yesterday"),
            USE(OPT_DRY_RUN), USE(OPT_SCHEDULED),
        },
        .examples = {"dwctl load --date 2020-06-16"},
    },
    {
        .name = "merge", RUN(cmd_merge),
        .arguments = "TABLE [FILE...]", .least = 1, .most = ANY_NUMBER,
        .summary = "ingest a day's files and load one table",
        .details = "Ingests the files, if any, into the table's source, then loads that table and "
            "those that it looks up. Files hold events, unless `--input` or the extension `.csv`, "
            "`.tsv` or `.sql` says rows; `-` is standard input. It needs `--date` or `--at`, and "
            "loads through that day. It prints the report of each step.",
        .options = {
            USE(OPT_DATE, .help = "the day of the files, and the last to load"),
            USE_AT, INGEST_OPTIONS,
        },
        .examples = {"dwctl merge dim_user_info --date 2020-06-17 users.csv"},
    },
    {
        .name = "serve", RUN(cmd_serve), .storeless = true,
        .summary = "run the daemon: stream, load daily, answer over HTTP",
        .details = "Runs in the foreground until SIGTERM or SIGINT. It ingests from upstream "
            "databases, files and Kafka, loads each day at the definition's `schedule.at`, catches up missed days and "
            "restates stale tables. After a kill, a restart loses no event and doubles none.",
        .options = {
            USE(OPT_FOLLOW), USE(OPT_KAFKA, .needs = OPT_TOPIC), USE(OPT_TOPIC, .needs = OPT_KAFKA),
            USE(OPT_KAFKA_CONFIG, .needs = OPT_KAFKA), USE(OPT_FROM, .needs = OPT_KAFKA),
            USE(OPT_REJECTS), USE(OPT_LISTEN), USE(OPT_SQL, .needs = OPT_LISTEN),
            USE(OPT_ON_LOAD), USE(OPT_ON_FAILURE),
        },
        .examples = {"dwctl serve --follow maxwell.jsonl --listen 8080",
                     "dwctl serve --kafka localhost:9092 --topic topic_db"},
    },
    {
        .heading = "Ask",
        .name = "get", RUN(cmd_get),
        .arguments = "TABLE [KEY...]", .least = 1, .most = ANY_NUMBER,
        .summary = "print a key's row, now or as it was",
        .details = "Prints one row, or exits 1. A key of several columns is several arguments.\n"
            "The file of `--keys` is CSV without a header: the key's columns, then an optional day "
            "that overrides `--as-of`. Each line gives one row, in order; a miss has only its key.",
        .options = {
            USE(OPT_AS_OF, .excludes = OPT_AT), USE(OPT_AT, .excludes = OPT_KEYS), USE(OPT_KEYS),
            USE(OPT_ENCODING, .needs = OPT_KEYS), USE(OPT_DATE_ORDER, .needs = OPT_KEYS),
            USE(OPT_DECIMAL_COMMA, .needs = OPT_KEYS),
        },
        .examples = {"dwctl get dim_user_info 1 --as-of 2020-06-14",
                     "dwctl get dim_user_info 1 --at '2020-06-15 12:00:00'",
                     "dwctl get dim_user_info --keys keys.csv --format csv"},
    },
    {
        .name = "history", RUN(cmd_history),
        .arguments = "TABLE KEY...", .least = 2, .most = ANY_NUMBER,
        .summary = "print every version of a key",
        .details = "Prints the versions oldest first, or exits 1 if there is none.",
        .examples = {"dwctl history dim_user_info 1"},
    },
    {
        .name = "scan", RUN(cmd_scan),
        .arguments = "TABLE", .least = 1, .most = 1,
        .summary = "print a table, a partition, or a table as of a day",
        .details = "Prints every row, partition by partition, each in key order. A source gives a "
            "row for each event.",
        .options = {USE(OPT_PARTITION, .excludes = OPT_AS_OF), USE(OPT_AS_OF),
                    USE(OPT_COLUMNS, .help = "print only these columns, in this order"),
                    USE(OPT_FROM_KEY), USE(OPT_THROUGH_KEY)},
        .examples = {"dwctl scan dim_user_info --as-of 2020-06-15 --format csv",
                     "dwctl scan dwd_refund_payment --partition 9999-99-99"},
    },
    {
        .name = "diff", RUN(cmd_diff),
        .arguments = "TABLE", .least = 1, .most = 1,
        .summary = "compare a zipper or snapshot table on two days, or with a dump",
        .details = "Prints the key and `_change`, which is `added`, `removed` or `changed`, in key "
            "order. A changed key has a row for each column that differs, with `_column`, `_old` "
            "and `_new`. Exits 1 if there is a difference.\n"
            "A dump is a file or a folder of plain rows, or a MySQL dump, as `ingest` reads them. "
            "Only its columns are compared, masked as the table's are, and nothing is stored.",
        .options = {USE(OPT_FROM_DAY, .needs = OPT_TO_DAY, .excludes = OPT_AGAINST),
                    USE(OPT_TO_DAY, .needs = OPT_FROM_DAY), USE(OPT_AGAINST),
                    USE(OPT_AS_OF, .help = "compare the dump with the table as of this day",
                        .needs = OPT_AGAINST),
                    USE(OPT_INPUT, .needs = OPT_AGAINST), USE(OPT_ENCODING, .needs = OPT_AGAINST),
                    USE(OPT_DATE_ORDER, .needs = OPT_AGAINST),
                    USE(OPT_DECIMAL_COMMA, .needs = OPT_AGAINST)},
        .examples = {"dwctl diff dim_user_info --from 2020-06-14 --to 2020-06-15",
                     "dwctl diff dim_user_info --against gmall.sql.gz"},
    },
    {
        .name = "query", RUN(cmd_query),
        .arguments = "[SQL]", .most = 1,
        .summary = "run read-only SQL over every table",
        .details = "Runs one statement in SQLite's dialect over one commit of the store. With no "
            "SQL, or `-`, it reads standard input. Sources, tables and live tables can be joined; "
            "`dim_user_info('2020-06-15')` is that table as of a day, or of a time if one follows.",
        .options = {
            USE(OPT_AS_OF, .help = "see the store as it stood after loading this day, which is `:day`"),
            USE(OPT_PARAM),
        },
        .examples = {"dwctl query \"select count(*) from dim_user_info('2020-06-15')\"",
                     "dwctl query --param id=1 \"select * from dim_user_info where id = :id\""},
    },
    {
        .name = "describe", RUN(cmd_describe),
        .arguments = "[TABLE]", .most = 1,
        .summary = "list the columns of a table, or of all",
        .details = "Prints `table`, `column`, `type`, `key` and `mask` for each column. `key` is the "
            "column's place in the key. A view's column has no `type` where only its values tell.",
        .examples = {"dwctl describe dim_user_info"},
    },
    {
        .name = "partitions", RUN(cmd_partitions),
        .arguments = "TABLE", .least = 1, .most = 1,
        .summary = "list a table's partitions",
        .details = "Prints `dt` and `rows` for each partition that has rows.",
        .examples = {"dwctl partitions dwd_refund_payment"},
    },
    {
        .name = "status", RUN(cmd_status),
        .summary = "show what is loaded and what is stale",
        .details = "Prints a row for each source, table and live table; then one for each "
            "upstream, with its position, lag and trouble.\n"
            "`--check` is for monitoring. Trouble is a due day not loaded an hour on, a failed "
            "last load, a schedule paused by a rollback, a stopped input, a reader that holds space "
            "back, or drift: a source's events were rejected or did not fit in the last 24 hours, "
            "or one of its columns has given way to an undeclared one.",
        .options = {USE(OPT_CHECK), USE(OPT_MAX_LAG, .needs = OPT_CHECK)},
        .examples = {"dwctl status", "dwctl status --check --max-lag 600"},
    },
    {
        .name = "runs", RUN(cmd_runs),
        .summary = "print the ledger",
        .details = "Prints what each run did, failed ones too, oldest first.",
        .options = {USE(OPT_LIMIT)},
        .examples = {"dwctl runs --limit 10"},
    },
    {
        .name = "rejects", RUN(cmd_rejects),
        .summary = "list rejected events",
        .details = "Prints the place and the reason of the newest 10,000 rejects, oldest first. "
            "The store does not keep the lines themselves: `ingest --rejects` does.",
        .options = {USE(OPT_LIMIT), USE(OPT_CLEAR, .excludes = OPT_LIMIT)},
        .examples = {"dwctl rejects --limit 10"},
    },
    {
        .heading = "Undo",
        .name = "rollback", RUN(cmd_rollback),
        .summary = "take the tables back to a day",
        .details = "Leaves every table as it stood after loading the day. Sources keep their "
            "events. The daemon loads nothing until the next `load` by hand.",
        .options = {USE(OPT_DATE, .required = true, .help = "the last day to stay loaded")},
        .examples = {"dwctl rollback --date 2020-06-15"},
    },
    {
        .name = "retract", RUN(cmd_retract),
        .arguments = "RUN", .least = 1, .most = 1,
        .summary = "take back one ingest",
        .details = "Removes from the sources what an ingest stored; `runs` shows its number. The "
            "next `load` mends the tables. Live tables keep their rows.",
        .examples = {"dwctl retract 1"},
    },
    {
        .heading = "Look after",
        .name = "verify", RUN(cmd_verify),
        .summary = "check the store",
        .details = "Checks every row's checksum and every invariant. It names the table, "
            "partition and key of each fault, and exits 4.",
        .options = {USE(OPT_DEEP)},
        .examples = {"dwctl verify --deep"},
    },
    {
        .name = "backup", RUN(cmd_backup),
        .arguments = "DIR", .least = 1, .most = 1,
        .summary = "copy the store while it is in use",
        .details = "Writes a consistent, synced copy, which opens as a store. A DIR that holds a "
            "store is refused.",
        .examples = {"dwctl backup warehouse.copy"},
    },
    {
        .name = "prune", RUN(cmd_prune),
        .summary = "drop old source events and keep the history",
        .details = "Empties the loaded source partitions and the before-images of earlier days, "
            "and seals those days: their events are rejected, and `rollback`, `--at` and a "
            "snapshot table's `--as-of` refuse to go there. The file shrinks only by `compact`.",
        .options = {USE(OPT_BEFORE, .required = true), USE(OPT_DRY_RUN)},
        .examples = {"dwctl prune --before 2020-06-15"},
    },
    {
        .name = "forget", RUN(cmd_forget),
        .arguments = "SOURCE KEY...", .least = 2, .most = ANY_NUMBER,
        .summary = "erase a key everywhere",
        .details = "Erases one key from the source, its tables and the live tables fed by the "
            "same upstream table; its later events are ignored. A key of several columns is "
            "several arguments. Old bytes remain in free pages until `compact`.",
        .options = {USE(OPT_DRY_RUN)},
        .examples = {"dwctl forget ods_user_info 2"},
    },
    {
        .name = "compact", RUN(cmd_compact), .storeless = true,
        .summary = "give free space back",
        .details = "Rebuilds the data file and swaps it in atomically. It needs the store to "
            "itself, and otherwise exits 4.",
        .examples = {"dwctl compact"},
    },
    {
        .name = "export", RUN(cmd_export),
        .arguments = "[TABLE] DIR", .least = 1, .most = 2,
        .summary = "write tables as Hive text, Parquet or SQLite, or a source's events",
        .details = "Writes a folder `dt=DAY` for each partition, all from one commit. DIR must be "
            "new or empty; for `sqlite` it is a new file. With `hive` and `csv`, `_create.sql` "
            "declares the table to Hive or Spark. With `events`, TABLE is a source, and `dwctl "
            "ingest DIR` builds the same tables in another store.\n"
            "`--all` is for `parquet` and `sqlite`, and `--update` for those and `events`. An "
            "update writes only the files that differ, and removes those that are gone.",
        .options = {USE(OPT_PART_FORMAT), USE(OPT_ALL), USE(OPT_UPDATE)},
        .examples = {"dwctl export dim_user_info users",
                     "dwctl export --all lake --format parquet --update",
                     "dwctl export --all shop.sqlite --format sqlite"},
    },
    {
        .name = "import", RUN(cmd_import),
        .arguments = "TABLE DIR", .least = 2, .most = 2,
        .summary = "take over a Hive table with its history",
        .details = "Reads Hive's layout into an empty table, which is then loaded and sealed "
            "through the day. Values are not masked again. Overlapping versions and doubled keys "
            "are listed; then nothing is imported, and the exit status is 3.",
        .options = {
            USE(OPT_DATE, .required = true, .help = "the last day that Hive loaded"),
            USE(OPT_DRY_RUN),
        },
        .examples = {"dwctl import dim_user_info users --date 2020-06-16"},
    },
    {
        .heading = "Learn",
        .name = "help", RUN(cmd_help), .storeless = true,
        .arguments = "[COMMAND]", .most = 2,
        .summary = "explain a command",
        .details = "Lists the commands, or explains one, as `--help` does.",
        .examples = {"dwctl help route add"},
    },
    {0},
};
