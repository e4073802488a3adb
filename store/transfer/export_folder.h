/* A folder of exported files that a later export can bring up to date. */
#ifndef TRANSFER_EXPORT_FOLDER_H
#define TRANSFER_EXPORT_FOLDER_H

#include "transfer/export.h"

enum { EXPORT_PATH_BYTES = 256 };

struct export_folder;

/* Takes the request's folder: a new or empty one or, under `update`, an earlier export of the same
 * tables in the format of this name. NULL on failure. */
struct export_folder *folder_begin(struct export_job *job, const char *format_name);

struct export_file {
    const char *path; /* inside the folder */
    /* Equal stamps mean equal content, so an earlier file with this one is kept without calling
     * `write`. 0 is equal to none. */
    uint64_t stamp;
    /* Sends the content to `output`, of which only `write` and `context` are set. Returns its rows.
     */
    uint64_t (*write)(const void *context, dw_output output);
    const void *context;
};

/* Makes a file part of the export, and counts it in `tally`. Readers do not see it yet. */
void folder_add(struct export_folder *folder, const struct export_file *file,
                struct export_tally *tally);

/* Unless the job has failed, puts the added files in place and removes the earlier export's others.
 * Frees `folder`. */
void folder_end(struct export_folder *folder);

#endif
