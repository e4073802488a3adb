/* What dwctl and its daemon say in place of the library's phrases, which name no flag or command.
 * Each pair is a phrase that store/ passes to worded(), then ours, with the same % conversions.
 * tests/e2e/test_wording.py holds the two together. This header is not installed. */
#ifndef DWCTL_WORDING_H
#define DWCTL_WORDING_H

#include "dwstore.h"

static const dw_wording DWCTL_WORDING[] = {
    {"definition: %s: its slot would stay on the server and fill the disk; detach %s first",
     "definition: %s: its slot would stay on the server and fill the disk; run `dwctl sync "
     "--detach %s` first"},
    {"this store masks with hmac-sha256: give the mask key",
     "this store masks with hmac-sha256: set DW_MASK_KEY"},
    {"the mask key is not the secret that this store masks with",
     "DW_MASK_KEY is not the secret that this store masks with"},
    {"\"%s\" already holds a store",
     "\"%s\" already holds a store; `dwctl apply` changes its definition"},
    {"%.600s: no rows yet, as the events are of later days; a load through %s takes them in",
     "%.600s: no rows yet, as the events are of later days; `dwctl load --date %s` takes them in"},
    {", or give the mask key", ", or set DW_MASK_KEY"},
    {"unknown table \"%.200s\"", "unknown table \"%.200s\"; `dwctl status` lists the tables"},
    {"is left out; put it back, or allow drops to delete it with its data",
     "is left out; put it back, or pass --drop to delete it with its data"},
    {"a view keeps no rows; allow drops to delete them",
     "a view keeps no rows; pass --drop to delete them"},
    {"there is no store in \"%s\"", "there is no store in \"%s\"; `dwctl init` creates one"},
    {"could have a decimal mark or a thousands separator",
     "could have a decimal mark or a thousands separator: see --decimal-comma"},
    {"the mask hmac-sha256 needs its secret, the mask key",
     "the mask hmac-sha256 needs its secret, DW_MASK_KEY"},
    {" (in CSV, NULL is an empty field; in TSV it is \\N)",
     " (in CSV, NULL is an empty field; see --input tsv)"},
    {"has a decimal point, but the decimal mark is set to a comma",
     "has a decimal point, but --decimal-comma was given"},
    {"has a comma: say so if that is the decimal mark, or save numbers without thousands "
     "separators",
     "has a comma: give --decimal-comma if that is the decimal mark, or save numbers without "
     "thousands separators"},
    {"could be day-first or month-first: give the date order",
     "could be day-first or month-first: give --date-order dmy or mdy"},
    {"see the ledger of runs", "see `dwctl runs`"},
    {"the schedule is paused by a rollback: a load by hand resumes it",
     "the schedule is paused by a rollback: `dwctl load` resumes it"},
    {"%s/%s is damaged: a row does not fit its columns; verify the store",
     "%s/%s is damaged: a row does not fit its columns; run `dwctl verify`"},
    {"it takes no time of day: cut that off, or ask for one key at a time of day",
     "it takes no time of day: cut that off, or ask for one key with --at"},
    {"\"%s\" is a live table, which keeps no history: look up a key's latest row",
     "\"%s\" is a live table, which keeps no history: `get` gives a key's latest row"},
    {"\"%s\" is a source, with a row for each event: ask for a key's history, or look it up in a "
     "table",
     "\"%s\" is a source, with a row for each event: `history` lists those of a key, and `get` "
     "reads a table"},
    {"%s is stale from %s: a load restates it", "%s is stale from %s: `dwctl load` restates it"},
    {"%s is not loaded yet", "%s is not loaded yet: run `dwctl load`"},
    {"the day '%s' is %s", "--date '%s' is %s"},
    {"plain rows need a source that takes them",
     "plain rows need --source, the source that takes them"},
    {"plain rows need the day that they belong to",
     "plain rows need --date, the day that they belong to, or --at, their moment"},
    {"a moment is for plain rows, in place of their day",
     "--at is for plain rows, in place of --date; events have times of their own"},
    {"give the moment at which it was taken",
     "give the moment at which it was taken, with --at in place of --date"},
    {"the list of rejects has the reasons",
     "`dwctl rejects` has the reasons, and `dwctl rejects --clear` ends this trouble"},
    {"'%s' is for plain rows: name their source or kind",
     "'%s' is for plain rows: give --source or --input"},
    {"full", "--full"},
    {"replace", "--replace"},
    {"a full ingest deletes keys, and %s has no \"deletes\": \"apply\"",
     "'--full' deletes keys, and %s has no \"deletes\": \"apply\""},
    {"strict", "--strict"},
    {"a full ingest with no rows would delete every key: nothing was stored",
     "--full with no rows would delete every key: nothing was stored"},
    {" in the ledger", "; `dwctl runs` lists them"},
    {"; they are kept with the rejects", "; `dwctl rejects` lists them"},
    {"\"%s\" is a live table: forget the key in a source of the same upstream table, and define "
     "one first if there is none",
     "\"%s\" is a live table: forget the key in a source of the same upstream table, and `dwctl "
     "apply` one first if there is none"},
    {"the erased bytes remain in the file's free pages until the store is compacted",
     "the erased bytes remain in the file's free pages until `compact`"},
    {"deep verify", "verify --deep"},
    {"not an event of Maxwell, Debezium or Canal; plain rows must be read as such",
     "not an event of Maxwell, Debezium or Canal; plain rows need --source, or for infer --input"},
    {"no header has the key of %s: wanted %s, found %s; add a header line, or read it as Hive text",
     "no header has the key of %s: wanted %s, found %s; add a header line, or give --input hive "
     "for Hive text"},
    {"column %zu: the field is quoted: read it as CSV if a spreadsheet saved the file, or as TSV "
     "if the quotes are part of the text",
     "column %zu: the field is quoted: give --input csv if a spreadsheet saved the file, or "
     "--input tsv if the quotes are part of the text"},
    {"the text is not UTF-8: name its encoding, such as gbk or cp1252",
     "the text is not UTF-8: name its encoding with --encoding, such as gbk or cp1252"},
    {"the file is marked as UTF-8: name no other encoding",
     "the file is marked as UTF-8: leave out --encoding"},
    {"the file is UTF-16, not UTF-8: give the encoding %s",
     "the file is UTF-16, not UTF-8: give --encoding %s"},
    {"the text is not %s: check the encoding", "the text is not %s: check --encoding"},
    {"its dates could be day-first or month-first: give the date order",
     "its dates could be day-first or month-first: give --date-order"},
    {"its numbers have commas: say so if that is the decimal mark",
     "its numbers have commas: give --decimal-comma if that is the decimal mark"},
    {"not UTF-8: name the encoding", "not UTF-8: name the encoding with --encoding"},
    {"the text is not %s, as the dump says: name its encoding",
     "the text is not %s, as the dump says: name its encoding with --encoding"},
    {"not JSON: if it is a dump, read it as SQL", "not JSON: if it is a dump, give --input sql"},
    {"its name does not say what it holds: give its kind, CSV, TSV, Hive text, JSON lines or SQL",
     "its name does not say what it holds: give --input csv, tsv, hive, jsonl or sql"},
    {"%s is not empty: update the export that it holds, or export to a new folder",
     "%s is not empty: give --update for the export that it holds, or export to a new folder"},
    {"%s exists: update it, or export to a new file",
     "%s exists: give --update to replace it, or export to a new file"},
};

static inline void use_dwctl_wording(void)
{
    dw_set_wording(DWCTL_WORDING, sizeof DWCTL_WORDING / sizeof *DWCTL_WORDING);
}

#endif
