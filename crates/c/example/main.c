/* A running total for each shop: over one batch, over a stream, and with two mistakes. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sales.h"

static const sale SHUFFLED[] = {{1, 2, 20}, {2, 1, 5}, {1, 1, 10}, {2, 2, 7}};
static const sale SORTED[] = {{1, 1, 10}, {1, 2, 20}, {2, 1, 5}, {2, 2, 7}};

static void check(windrow_status status) {
    if (status != WINDROW_OK) {
        fprintf(stderr, "windrow: %s\n", windrow_last_error());
        exit(EXIT_FAILURE);
    }
}

static void print_and_release(const char *title, struct ArrowArray *batch, size_t column) {
    printf("%s:", title);
    for (int64_t row = 0; row < batch->length; row++) {
        printf(" %" PRId64, int64_column(batch, column)[row]);
    }
    printf("\n");
    batch->release(batch);
}

static void evaluate_a_batch(const windrow_plan *plan) {
    struct ArrowArray batch = sales_batch(SHUFFLED, 4);
    struct ArrowArray results;
    check(windrow_plan_evaluate(plan, &batch, NULL, &results));
    print_and_release("batch", &results, 0);
}

static void take_finished_rows(windrow_stream *stream) {
    for (;;) {
        struct ArrowArray finished;
        check(windrow_stream_next(stream, &finished));
        if (!finished.release) return;
        /* The result follows the input's three columns. */
        print_and_release("stream", &finished, 3);
    }
}

static void run_a_stream(const windrow_plan *plan) {
    windrow_stream *stream;
    check(windrow_stream_new(plan, WINDROW_SORTED, NULL, &stream));
    check(windrow_stream_set_memory_limit(stream, 64 << 20, NULL));
    for (size_t first = 0; first < 4; first += 2) {
        struct ArrowArray batch = sales_batch(SORTED + first, 2);
        check(windrow_stream_push(stream, &batch));
        take_finished_rows(stream);
    }
    check(windrow_stream_finish(stream));
    take_finished_rows(stream);
    windrow_stream_free(stream);
}

static void make_mistakes(const struct ArrowSchema *schema, const windrow_plan *plan) {
    const char *misspelled = "sum(sale) OVER ()";
    windrow_plan *none;
    windrow_status status = windrow_plan_from_sql(schema, &misspelled, 1, NULL, &none);
    printf("status %d: %s\n", (int)status, windrow_last_error());

    windrow_stream *stream;
    check(windrow_stream_new(plan, WINDROW_SORTED, NULL, &stream));
    /* The push releases the batch, though it fails. */
    struct ArrowArray batch = sales_batch(SHUFFLED, 4);
    status = windrow_stream_push(stream, &batch);
    printf("status %d: %s\n", (int)status, windrow_last_error());
    windrow_stream_free(stream);
}

int main(void) {
    const char *total = "sum(sales) OVER (PARTITION BY shop ORDER BY day ROWS UNBOUNDED PRECEDING)"
                        " AS total";
    struct ArrowSchema schema = sales_schema();
    windrow_plan *plan;
    check(windrow_plan_from_sql(&schema, &total, 1, NULL, &plan));
    evaluate_a_batch(plan);
    run_a_stream(plan);
    make_mistakes(&schema, plan);
    windrow_plan_free(plan);
    return EXIT_SUCCESS;
}
