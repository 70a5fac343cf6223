// Live states. AddressSanitizer checks the ownership.
#include "checks.h"

namespace {

using Live = std::unique_ptr<windrow_live, decltype(&windrow_live_free)>;

Live live_of(const Plan &plan) {
    windrow_live *live;
    OK(windrow_live_new(plan.get(), &live));
    return {live, windrow_live_free};
}

Numbers results_of(ArrowArray &output) {
    Numbers numbers;
    append_last_column(output, numbers);
    return numbers;
}

Numbers update(const Live &live, const Rows &rows, decltype(&windrow_live_peek) step = windrow_live_update) {
    ArrowArray batch = batch_of(rows);
    OK(step(live.get(), &batch, nullptr, &batch));
    return results_of(batch);
}

void live_states() {
    Plan plan = plan_of(TOTAL);
    Live live = live_of(plan);
    CHECK(update(live, SHUFFLED) == TOTALS);
    CHECK(update(live, {{1, 9, 1000}}, windrow_live_peek) == Numbers{1030});
    ArrowSchema schema;
    OK(windrow_live_schema(live.get(), &schema));
    CHECK(schema.n_children == 4);
    schema.release(&schema);
    size_t bytes;
    OK(windrow_live_retained_bytes(live.get(), &bytes));
    CHECK(bytes > 0);

    // No failure leaves a trace.
    ArrowArray batch = batch_of({{1, 3, 1}, {2, 1, 1}});
    FAILS(windrow_live_update(live.get(), &batch, nullptr, &batch), WINDROW_UNSORTED, "row 2");
    CHECK(!batch.release);
    windrow_cancellation *cancellation = windrow_cancellation_new();
    windrow_cancel(cancellation);
    batch = batch_of({{1, 3, 1}});
    FAILS(windrow_live_update(live.get(), &batch, cancellation, &batch), WINDROW_CANCELLED, "");
    windrow_cancellation_free(cancellation);
    OK(windrow_live_set_memory_limit(live.get(), 100));
    batch = batch_of(Rows(100000, {1, 3, 1}));
    FAILS(windrow_live_update(live.get(), &batch, nullptr, &batch), WINDROW_LIMIT, "");
    OK(windrow_live_set_memory_limit(live.get(), 1 << 30));
    batch = batch_of({{1, 3, 1}});
    FAILS(windrow_live_update(nullptr, &batch, nullptr, &batch), WINDROW_INVALID_ARGUMENT, "live");
    CHECK(update(live, {{1, 3, 100}}) == Numbers{130});

    windrow_live *refused;
    FAILS(windrow_live_new(plan_of("sum(sales) OVER ()").get(), &refused), WINDROW_INVALID_WINDOW,
          "last row");
    CHECK(!refused);
}

void saved_live_states() {
    Plan plan = plan_of(TOTAL);
    Live live = live_of(plan);
    update(live, SHUFFLED);
    windrow_bytes saved;
    OK(windrow_live_save(live.get(), &saved));
    Live restored = live_of(plan);
    OK(windrow_live_restore(restored.get(), saved.data, saved.size));
    CHECK(update(restored, {{2, 3, 100}}) == Numbers{112});
    FAILS(windrow_live_restore(restored.get(), saved.data, saved.size - 1), WINDROW_INVALID_DATA,
          "damaged");
    FAILS(windrow_live_merge(restored.get(), saved.data, saved.size), WINDROW_INVALID_DATA, "common");
    windrow_bytes_free(&saved);
    CHECK(!saved.data);
    windrow_bytes_free(&saved);

    ArrowSchema schema;
    ArrowArray keys;
    OK(windrow_live_keys(live.get(), &schema, &keys));
    CHECK(std::string(schema.children[0]->name) == "shop");
    schema.release(&schema);
    CHECK(results_of(keys) == (Numbers{1, 2}));
    const uint8_t second[] = {0, 1};
    OK(windrow_live_save_keys(live.get(), second, 2, &saved));
    Live merged = live_of(plan);
    update(merged, {{1, 1, 1}});
    OK(windrow_live_merge(merged.get(), saved.data, saved.size));
    windrow_bytes_free(&saved);
    CHECK(update(merged, {{1, 3, 100}, {2, 3, 100}}) == (Numbers{101, 112}));
}

void live_rows_that_wait() {
    Live live = live_of(plan_of("sum(sales) OVER (PARTITION BY shop ORDER BY day)"));
    CHECK(update(live, {{1, 1, 10}, {2, 2, 5}}).empty());
    // A batch of the first column alone is a time.
    ArrowSchema schema = SCHEMA;
    ArrowArray time = batch_of({{2, 0, 0}});
    FAILS(windrow_live_advance(live.get(), &schema, &time, &time), WINDROW_INVALID_ARGUMENT, "one");
    time = batch_of({{2, 0, 0}});
    schema.n_children = time.n_children = 1;
    OK(windrow_live_advance(live.get(), &schema, &time, &time));
    CHECK(results_of(time) == Numbers{10});
    ArrowArray last;
    OK(windrow_live_finish(live.get(), &last));
    CHECK(results_of(last) == Numbers{5});
}

}  // namespace

int main() {
    live_states();
    saved_live_states();
    live_rows_that_wait();
    std::printf("%d checks passed\n", checks);
}
