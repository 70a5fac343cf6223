/* windrow: SQL window functions over Arrow's C data interface.
 *
 * Statuses. A function that can fail returns a windrow_status, and windrow_last_error has the
 * message. After a failure, a handle that was to be made is NULL, and an Arrow struct that was to
 * be filled is marked as released.
 *
 * Ownership. Each handle is freed once, by its own function, which accepts NULL. Handles may be
 * freed in any order. Text and const structs are only read, during the call. An ArrowArray or an
 * ArrowArrayStream that goes in is moved: windrow releases it, on any thread, and also if the call
 * fails. The caller releases each Arrow struct that comes out, which may outlive all handles.
 * A struct that is moved in may also be the call's `out`.
 *
 * Threads. Any number of threads may use a const handle at once, and one at a time any other.
 * Handles that were not in use at a fork work in the child too.
 *
 * Callbacks. A struct of callbacks is copied, and its `context` is taken over: `release`, unless it is
 * NULL, is called once when nothing needs the context any more, and also if the call fails. Callbacks
 * may be called on any thread, and on several at once. They must not throw, nor call the stream that
 * calls them. One that can fail returns NULL or else a message, which is copied before that thread's
 * next callback. The call on windrow then fails with WINDROW_HOST and that message.
 */
#ifndef WINDROW_H
#define WINDROW_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Arrow's specification fixes these definitions and their guards. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};
#endif

/* The version of this header, and that of the library that was linked. */
#define WINDROW_VERSION "0.1.0"
const char *windrow_version(void);

/* Later versions may add failures. */
typedef int32_t windrow_status;
enum {
    WINDROW_OK = 0,
    WINDROW_INVALID_ARGUMENT = 1, /* A NULL, a released struct, or a call at the wrong time. */
    WINDROW_INVALID_WINDOW = 2,   /* A window is malformed, or doesn't fit the schema. */
    WINDROW_INVALID_DATA = 3,     /* The rows can't be used. */
    WINDROW_OVERFLOW = 4,         /* A result doesn't fit its type. */
    WINDROW_LIMIT = 5,            /* Past the memory limit, or another documented one. */
    WINDROW_IO = 6,               /* A spill file failed, or a thread can't be started. */
    WINDROW_CANCELLED = 7,
    WINDROW_UNSORTED = 8, /* A row broke the promised order. */
    WINDROW_INTERNAL = 9, /* A panic was caught: a fault in windrow, or a malformed Arrow struct. */
    WINDROW_HOST = 10,    /* A callback failed. */
    WINDROW_PENDING = 11  /* No failure: see windrow_stream_set_time_limit. */
};

/* The message of this thread's last failure, in UTF-8. It is never NULL, and lasts until the next. */
const char *windrow_last_error(void);

/* Options: the rules on which engines differ, and the threads. A plan copies them. */
typedef struct windrow_options windrow_options;

/* `dialect` is "standard", "duckdb", "presto", "spark" or "hive". */
windrow_status windrow_options_new(const char *dialect, windrow_options **out);
/* From serialized options, which can set each rule on its own. */
windrow_status windrow_options_from_json(const char *json, windrow_options **out);
/* 0, the default, shares the process's pool of one thread a core. 1 stays on the calling thread.
 * More, up to 1024, start a pool that all plans from these options share. */
windrow_status windrow_options_set_threads(windrow_options *options, size_t threads);
void windrow_options_free(windrow_options *options);

/* The partial aggregate of some consecutive rows. windrow moves it by copying its bytes, so whatever is
 * larger, or must stay in its place, goes behind a pointer. */
typedef union windrow_state {
    unsigned char bytes[48];
    int64_t integers[6];
    double doubles[6];
    void *pointer;
} windrow_state;

/* An aggregate of the host's: an associative way to combine states. It needs no inverse, and needn't be
 * commutative. A state is never changed once it is made. A callback that fails must have made none. */
typedef struct windrow_aggregate {
    void *context;
    void (*release)(void *context);
    const char *name;
    const struct ArrowSchema *arguments; /* A struct with a field for each argument. */
    const struct ArrowSchema *result;
    /* Makes a state for each row of a block, in `states`, which are zeroed. `rows` is a struct array of
     * the arguments, and is only lent. Rows with a null argument, or that FILTER drops, are left out. */
    const char *(*lift)(void *context, const struct ArrowArray *rows, windrow_state *states);
    /* Makes the state of the rows of `earlier` and then those of `later`, in `out`, which is zeroed. */
    const char *(*combine)(void *context, const windrow_state *earlier, const windrow_state *later,
                           windrow_state *out);
    /* Makes an array of the results of a block of frames. A frame without rows has a NULL state. */
    const char *(*finish)(void *context, const windrow_state *const *states, size_t count,
                          struct ArrowArray *out);
    /* Frees what a state owns, once for each. NULL if states own nothing, which is faster. */
    void (*destroy)(void *context, windrow_state *state);
} windrow_aggregate;

/* SQL text for these options may then call it by its name, which hides any earlier window function's. */
windrow_status windrow_options_add_aggregate(windrow_options *options,
                                             const windrow_aggregate *aggregate);

/* The host's count of memory. windrow allocates with malloc, and asks here before it does. */
typedef struct windrow_memory_pool {
    void *context;
    void (*release)(void *context);
    /* Sets `*is_granted`, which is 0, to 1 if so many more bytes may be used. A refusal is no failure:
     * the stream asks for less, or spills. */
    const char *(*try_grow)(void *context, size_t bytes, int32_t *is_granted);
    void (*shrink)(void *context, size_t bytes);
} windrow_memory_pool;

/* The host's spill files. One thread at a time uses a file, and may read it between two appends. */
typedef struct windrow_spill_store {
    void *context;
    void (*release)(void *context);
    /* Makes an empty file, and sets `*file` to what the other callbacks are to get for it. */
    const char *(*create)(void *context, void **file);
    const char *(*append)(void *file, const uint8_t *data, size_t size);
    /* Fills all of `data`, with bytes that were appended. */
    const char *(*read)(void *file, uint64_t offset, uint8_t *data, size_t size);
    /* Nothing needs the file any more, so this should delete it. */
    void (*close)(void *file);
} windrow_spill_store;

/* A budget is memory that any number of streams and live states share, and where streams spill. Without
 * a folder or a store, a stream that needs more fails with WINDROW_LIMIT. */
typedef struct windrow_budget windrow_budget;

windrow_status windrow_budget_new(size_t bytes, windrow_budget **out);
windrow_status windrow_budget_from_pool(const windrow_memory_pool *pool, windrow_budget **out);
/* These two hold for the streams that are given the budget afterwards. */
windrow_status windrow_budget_set_spill_dir(windrow_budget *budget, const char *spill_dir);
windrow_status windrow_budget_set_spill_store(windrow_budget *budget,
                                              const windrow_spill_store *store);
void windrow_budget_free(windrow_budget *budget);

/* A cancellation stops the calls and the streams that were given it, now and for good. */
typedef struct windrow_cancellation windrow_cancellation;

windrow_cancellation *windrow_cancellation_new(void);
void windrow_cancel(const windrow_cancellation *cancellation);
void windrow_cancellation_free(windrow_cancellation *cancellation);

/* A plan is some windows that were checked against a schema. A schema is a struct of columns, and
 * a batch is a struct array of them. `options` and `cancellation` may always be NULL. */
typedef struct windrow_plan windrow_plan;

/* Each window is one call with OVER, such as "rank() OVER (ORDER BY price) AS place", or an
 * expression around such calls. */
windrow_status windrow_plan_from_sql(const struct ArrowSchema *schema, const char *const *windows,
                                     size_t count, const windrow_options *options,
                                     windrow_plan **out);
/* Each window is a serialized window or expression. */
windrow_status windrow_plan_from_json(const struct ArrowSchema *schema, const char *const *windows,
                                      size_t count, const windrow_options *options,
                                      windrow_plan **out);
/* The schema of the results: one column for each window. */
windrow_status windrow_plan_schema(const windrow_plan *plan, struct ArrowSchema *out);
/* The results for a batch whose rows are in any order. They are in that order. */
windrow_status windrow_plan_evaluate(const windrow_plan *plan, struct ArrowArray *batch,
                                     const windrow_cancellation *cancellation,
                                     struct ArrowArray *out);
/* The results over frames that the host has made, one for each frame. Each window must be one call that
 * uses its frame, such as "sum(x) OVER ()", and its OVER clause isn't read.
 *
 * `frames` is a batch of `frames_schema`, with two columns of integers: each frame's first row in `batch`,
 * and the row after its last. There may be any number of frames, in any order. */
windrow_status windrow_plan_evaluate_row_frames(const windrow_plan *plan, struct ArrowArray *batch,
                                                const struct ArrowSchema *frames_schema,
                                                struct ArrowArray *frames,
                                                const windrow_cancellation *cancellation,
                                                struct ArrowArray *out);
/* The same for RANGE bounds that the host has computed. `batch` must be sorted by each window's PARTITION BY
 * and ORDER BY, which isn't checked.
 *
 * `frames` has a row for each of its rows, and two columns of the first order key's type. A frame has the
 * rows of its partition whose keys sort neither before the first value nor after the second. A row with a
 * null key has the other such rows. A column of the null type leaves that bound to the window's own frame. */
windrow_status windrow_plan_evaluate_range_frames(const windrow_plan *plan, struct ArrowArray *batch,
                                                  const struct ArrowSchema *frames_schema,
                                                  struct ArrowArray *frames,
                                                  const windrow_cancellation *cancellation,
                                                  struct ArrowArray *out);
void windrow_plan_free(windrow_plan *plan);

/* A stream takes batches, and gives their columns and then the results, in the input's order.
 * Once its work has failed, every later push, finish and next fails in the same way. */
typedef struct windrow_stream windrow_stream;

/* Without WINDROW_SORTED, rows may come in any order, and all wait for the input's end. */
enum {
    WINDROW_SORTED = 1,    /* Each window's partitions come together, and in its order. */
    WINDROW_UNCHECKED = 2, /* The promise is taken on trust. A false one gives wrong results. */
    /* Batches come out without the input's columns, and those that no window reads aren't imported. */
    WINDROW_RESULTS_ONLY = 4,
    /* Rows that were spilled may come out in any order, which spares a merge. */
    WINDROW_ANY_OUTPUT_ORDER = 8,
    /* No batch is a slice of far larger buffers. Arrow's structs don't tell, so without this promise a
     * stream copies the batches that it keeps. */
    WINDROW_WHOLE_BUFFERS = 16
};
windrow_status windrow_stream_new(const windrow_plan *plan, uint32_t flags,
                                  const windrow_cancellation *cancellation, windrow_stream **out);

typedef struct windrow_sort_key {
    size_t column;
    int32_t descending;
    int32_t nulls_first;
} windrow_sort_key;

/* For rows that come together if they are equal in the columns `grouped_by`, which must be
 * partition keys of every window, and that are ordered by `sorted_by` within such a group. Either
 * list may be empty. It takes every flag but WINDROW_SORTED. */
windrow_status windrow_stream_new_grouped(const windrow_plan *plan, const size_t *grouped_by,
                                          size_t grouped_count, const windrow_sort_key *sorted_by,
                                          size_t sorted_count, uint32_t flags,
                                          const windrow_cancellation *cancellation,
                                          windrow_stream **out);
/* The first half of a top-N, for before an exchange. The plan's only window must be row_number, rank or
 * dense_rank. The stream gives at least the rows whose rank is at most `n`, without their ranks. It never
 * spills, but lets rows out sooner. The only flag is WINDROW_WHOLE_BUFFERS. */
windrow_status windrow_stream_new_partial_top_n(const windrow_plan *plan, size_t n, uint32_t flags,
                                                const windrow_cancellation *cancellation,
                                                windrow_stream **out);
/* A window join: the stream takes the rows of a left table, and its windows are over the rows of
 * `right`. They are SQL text as for windrow_plan_from_sql, without FROM. Their keys are looked up in
 * both tables, their other columns in `right`, and columns outside any window in the left table.
 *
 * It takes over `right`, also if it fails, and reads it during windrow_stream_next: on the calling
 * thread or, if the options have threads of their own, on one of those. WINDROW_SORTED here
 * promises that both tables are in the order of the first ORDER BY key. The other flags that apply are
 * WINDROW_RESULTS_ONLY and WINDROW_WHOLE_BUFFERS. */
windrow_status windrow_stream_new_join(const struct ArrowSchema *left_schema,
                                       struct ArrowArrayStream *right, const char *const *windows,
                                       size_t count, const windrow_options *options,
                                       uint32_t flags,
                                       const windrow_cancellation *cancellation,
                                       windrow_stream **out);
/* Before the first push. Past `bytes`, rows spill to the folder or, if it is NULL, the stream fails.
 * By default the limit is half of the process's memory, and rows spill to the temporary folder. */
windrow_status windrow_stream_set_memory_limit(windrow_stream *stream, size_t bytes,
                                               const char *spill_dir);
/* The same, for a budget that others may share. The later of the two holds. */
windrow_status windrow_stream_set_budget(windrow_stream *stream, const windrow_budget *budget);
/* Before the first push. Keeps the rows in which the plan's window at this position, a row_number, rank or
 * dense_rank, is at most `n`. If it is the only window, the stream holds only rows that may still qualify. */
windrow_status windrow_stream_set_top_n(windrow_stream *stream, size_t window, uint64_t n);
/* Before the first push. Caps the rows of each batch that comes out. */
windrow_status windrow_stream_set_max_batch_rows(windrow_stream *stream, size_t rows);
windrow_status windrow_stream_schema(const windrow_stream *stream, struct ArrowSchema *out);
windrow_status windrow_stream_push(windrow_stream *stream, struct ArrowArray *batch);
/* Ends the input, so that the rows that still wait can be taken. */
windrow_status windrow_stream_finish(windrow_stream *stream);
/* The next finished rows. `out->release` is NULL if there are none yet or, after finish, none left. */
windrow_status windrow_stream_next(windrow_stream *stream, struct ArrowArray *out);
/* Spills now, between any two calls, and gives that memory back to the budget. It never calls `try_grow`.
 * It does nothing if the stream has nowhere to spill, or holds nothing that can be. */
windrow_status windrow_stream_spill(windrow_stream *stream);

/* From now on push, finish, next, spill and resume return WINDROW_PENDING once they have run for so long.
 * 0 means no limit, as at first. Such a call runs on a thread of its own, which pauses until it is resumed.
 * Meanwhile the stream may be asked for a metric, given another limit, cancelled or freed. */
windrow_status windrow_stream_set_time_limit(windrow_stream *stream, uint64_t microseconds);
/* Lets the pending call go on, and returns its status. If that was next, call next again for its rows. */
windrow_status windrow_stream_resume(windrow_stream *stream);

typedef int32_t windrow_metric;
enum {
    WINDROW_RETAINED_BYTES = 0, /* The rows that it holds, and what its windows keep. */
    WINDROW_RESERVED_BYTES = 1, /* What it has of its budget, for those and for the work on them. */
    WINDROW_PEAK_RESERVED_BYTES = 2,
    WINDROW_SPILLED_ROWS = 3,
    WINDROW_SPILLED_BYTES = 4,
    WINDROW_SPILL_FILES = 5
};
/* While a call is pending, it gives the figure from before that call. */
windrow_status windrow_stream_metric(const windrow_stream *stream, windrow_metric metric,
                                     uint64_t *out);

/* Makes an ArrowArrayStream that pushes, finishes and takes for you. It reads `input` on the thread
 * that reads `out`. It takes over `stream`, also if it fails. The errors of `out` are ENOMEM for a
 * limit, EIO for a spill file and otherwise EINVAL, each with its message. */
windrow_status windrow_stream_connect(windrow_stream *stream, struct ArrowArrayStream *input,
                                      struct ArrowArrayStream *out);
void windrow_stream_free(windrow_stream *stream);

/* A live state takes rows that keep coming, with their keys interleaved. Each call that gives rows
 * gives those that are now final, which may be none: their columns, and then the results. After any
 * failure the state is as it was before the call. */
typedef struct windrow_live windrow_live;

/* A window that needs its partition's last row is WINDROW_INVALID_WINDOW. */
windrow_status windrow_live_new(const windrow_plan *plan, windrow_live **out);
/* A batch that would pass `bytes` is WINDROW_LIMIT. By default that is half of the process's memory. */
windrow_status windrow_live_set_memory_limit(windrow_live *live, size_t bytes);
/* The same, for a budget that others may share. A live state never spills. */
windrow_status windrow_live_set_budget(windrow_live *live, const windrow_budget *budget);
windrow_status windrow_live_schema(windrow_live *live, struct ArrowSchema *out);
/* A batch may be in any order. A row that is earlier than its key's last row of an earlier batch, or
 * than a time that was advanced to, is WINDROW_UNSORTED. */
windrow_status windrow_live_update(windrow_live *live, struct ArrowArray *batch,
                                   const windrow_cancellation *cancellation,
                                   struct ArrowArray *out);
/* Gives what an update would, and keeps nothing. */
windrow_status windrow_live_peek(windrow_live *live, struct ArrowArray *batch,
                                 const windrow_cancellation *cancellation, struct ArrowArray *out);
/* Promises that no later row is earlier than a value of the first order key, and frees the keys that
 * no later frame can reach. `time` is a batch of `schema`, with one column and one row. */
windrow_status windrow_live_advance(windrow_live *live, const struct ArrowSchema *schema,
                                    struct ArrowArray *time, struct ArrowArray *out);
/* Ends the input, and gives the rows that still wait. */
windrow_status windrow_live_finish(windrow_live *live, struct ArrowArray *out);
/* An estimate of the memory that the state takes. */
windrow_status windrow_live_retained_bytes(windrow_live *live, size_t *out);

/* Bytes that come out. After a failure, and once they are freed, `data` is NULL. */
typedef struct windrow_bytes {
    uint8_t *data;
    size_t size;
} windrow_bytes;
void windrow_bytes_free(windrow_bytes *bytes);

/* The state as bytes, which are the same on every CPU, and which later versions read. */
windrow_status windrow_live_save(windrow_live *live, windrow_bytes *out);
/* Replaces the state by a saved one of the same plan. */
windrow_status windrow_live_restore(windrow_live *live, const uint8_t *data, size_t size);
/* The distinct values of the columns that are partition keys of every window, as a batch. */
windrow_status windrow_live_keys(windrow_live *live, struct ArrowSchema *schema,
                                 struct ArrowArray *out);
/* Saves only some keys. `is_kept` has a byte for each row that windrow_live_keys gives. */
windrow_status windrow_live_save_keys(windrow_live *live, const uint8_t *is_kept, size_t count,
                                      windrow_bytes *out);
/* Adds the keys of a saved state, none of which it may have. */
windrow_status windrow_live_merge(windrow_live *live, const uint8_t *data, size_t size);
void windrow_live_free(windrow_live *live);

#ifdef __cplusplus
}
#endif

#endif
